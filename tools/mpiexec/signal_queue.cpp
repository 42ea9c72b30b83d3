#include "signal_queue.hpp"

#include <sys/signalfd.h>

#include "failure.hpp"

namespace onward::mpiexec {

signal_queue::signal_queue() {
  std::signal(SIGCHLD, SIG_DFL);  // If it were ignored, exit statuses would be discarded.
  sigset_t handled;
  ::sigemptyset(&handled);
  for (const int number : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGTSTP}) {
    struct sigaction current {};
    ::sigaction(number, nullptr, &current);
    if (current.sa_handler != SIG_IGN) ::sigaddset(&handled, number);  // As under nohup.
  }
  fd_.reset(checked(::signalfd(-1, &handled, SFD_CLOEXEC | SFD_NONBLOCK), "watch for signals"));
  ::sigaddset(&handled, SIGPIPE);  // The write's EPIPE says the same.
  ::sigprocmask(SIG_BLOCK, &handled, &original_mask_);
}

int signal_queue::next() {
  signalfd_siginfo info{};
  if (::read(fd_.get(), &info, sizeof info) != sizeof info) return 0;
  return static_cast<int>(info.ssi_signo);
}

void signal_queue::suffer(int number) {
  sigset_t only;
  ::sigemptyset(&only);
  ::sigaddset(&only, number);
  ::raise(number);
  ::sigprocmask(SIG_UNBLOCK, &only, nullptr);
  ::sigprocmask(SIG_BLOCK, &only, nullptr);
}

std::string describe_signal(int number) {
  const char* name = ::sigabbrev_np(number);
  return "signal " + std::to_string(number) +
         (name != nullptr ? " (SIG" + std::string(name) + ')' : "");
}

}  // namespace onward::mpiexec
