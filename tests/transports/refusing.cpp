// Runs a command with one system call refused, as a container's seccomp profile may do.
//
//   refusing CALL COMMAND...

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <iterator>
#include <map>
#include <string>

int main(int argc, char** argv) {
  struct refusal {
    unsigned call;
    unsigned action = SECCOMP_RET_ERRNO | EPERM;
  };
  const std::map<std::string, refusal> known{
      {"io_uring", {SYS_io_uring_setup}},
      {"membarrier", {SYS_membarrier}},
      {"process_vm_readv", {SYS_process_vm_readv}},
      {"process_vm_writev", {SYS_process_vm_writev}},
      {"process_vm_writev_fatally", {SYS_process_vm_writev, SECCOMP_RET_KILL_PROCESS}},
      {"userfaultfd", {SYS_userfaultfd}},
  };
  if (argc < 3 || !known.contains(argv[1])) return 2;
  const refusal chosen = known.at(argv[1]);
  sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, chosen.call, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, chosen.action),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const sock_fprog program{std::size(rules), rules};
  if (::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
      ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0) {
    ::execvp(argv[2], argv + 2);
  }
  std::perror("refusing");
  return 127;
}
