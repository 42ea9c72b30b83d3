// A program that no launcher started. It is a job of one rank, and starts an mpiexec of its own
// when it first spawns or uses a service name.
#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <map>
#include <mutex>
#include <stdexcept>

#include "process/protocols.hpp"

namespace onward::detail {
namespace {

[[noreturn]] void fail_to_serve(const std::string& cause) {
  throw std::runtime_error("cannot start Onward's mpiexec for this program: " + cause);
}

// The prefix is the nearest folder above this library that holds one.
std::string find_own_mpiexec() {
  Dl_info self{};
  ::dladdr(reinterpret_cast<void*>(&find_own_mpiexec), &self);
  std::error_code ignored;
  auto prefix =
      std::filesystem::canonical(self.dli_fname != nullptr ? self.dli_fname : "", ignored);
  while (prefix.has_relative_path()) {
    prefix = prefix.parent_path();
    if (exists(prefix / "lib/onward", ignored) && exists(prefix / "bin/mpiexec", ignored)) {
      return prefix / "bin/mpiexec";
    }
  }
  fail_to_serve("it is not installed with the library; install all of Onward");
}

// In a process group of its own, so that Ctrl-C in a notebook interrupts only the program.
pid_t start_own_mpiexec(const unique_fd& channel) {
  std::string path = find_own_mpiexec();
  std::string flag = "--serve-parent";
  const std::array<char*, 3> arguments{path.data(), flag.data(), nullptr};
  posix_spawn_file_actions_t files;
  ::posix_spawn_file_actions_init(&files);
  ::posix_spawn_file_actions_adddup2(&files, channel.get(), STDIN_FILENO);
  ::posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
  sigset_t none;
  ::sigemptyset(&none);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setsigmask(&attributes, &none);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
  pid_t pid = 0;
  const int error =
      ::posix_spawn(&pid, path.c_str(), &files, &attributes, arguments.data(), environ);
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&files);
  if (error != 0) fail_to_serve(path + ": " + std::strerror(error));
  return pid;
}

class lone_launcher final : public launcher {
 public:
  std::string_view name() const override { return "none"; }

  void put(std::string_view key, std::string_view value) override {
    const std::lock_guard lock(mutex_);
    values_[std::string(key)] = value;
  }

  void fence(const std::function<void(int)>&) override {}

  std::string get(int rank, std::string_view key) override {
    const std::lock_guard lock(mutex_);
    const auto found = values_.find(key);
    if (rank != 0 || found == values_.end()) throw_missing_key(rank, key);
    return found->second;
  }

  int lifeline() const override { return -1; }

  // The spawned ranks finish first, as they would before mpiexec returned to the shell.
  void finalize() override {
    const std::lock_guard lock(mutex_);
    if (!server_) return;
    server_->finalize();
    server_.reset();
    while (::waitpid(server_process_, nullptr, 0) < 0 && errno == EINTR) {
    }
  }

 private:
  void request_abort(int) noexcept override {}

  std::optional<std::string> ask_mpiexec(std::string_view command, std::string_view first,
                                         std::string_view second) override {
    std::unique_lock lock(mutex_);
    if (!server_) {
      std::array<int, 2> ends{};
      if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
        fail_to_serve(std::strerror(errno) + std::string("; check ulimit -n"));
      }
      unique_fd own_end(ends[0]);
      server_process_ = start_own_mpiexec(unique_fd(ends[1]));
      server_ = connect_pmi1(std::move(own_end), 0, 1);
    }
    lock.unlock();
    return server_->ask_mpiexec(command, first, second);
  }

  std::mutex mutex_;
  std::map<std::string, std::string, std::less<>> values_;
  std::unique_ptr<launcher> server_;
  pid_t server_process_ = 0;
};

}  // namespace

std::unique_ptr<launcher> connect_no_launcher() { return std::make_unique<lone_launcher>(); }

}  // namespace onward::detail
