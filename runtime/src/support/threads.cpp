#include "support/threads.hpp"

#include <pthread.h>

#include <cerrno>
#include <csignal>
#include <system_error>

#include "support/notes.hpp"

namespace onward::detail {
namespace {

[[gnu::tls_model("initial-exec")]] constinit thread_local bool is_service_thread = false;

/// A new thread inherits the mask, so there is no moment at which it could take a signal.
class signals_blocked {
 public:
  signals_blocked() noexcept {
    sigset_t all;
    ::sigfillset(&all);
    // A fault while its signal is blocked kills the process, past the program's own handler.
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS})
      ::sigdelset(&all, fault);
    ::pthread_sigmask(SIG_SETMASK, &all, &before_);
  }
  signals_blocked(const signals_blocked&) = delete;
  signals_blocked& operator=(const signals_blocked&) = delete;
  ~signals_blocked() { ::pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace

std::thread start_service_thread(const char* name, std::function<void()> body) {
  try {
    const signals_blocked blocked;
    return std::thread([name, run = std::move(body)] {
      is_service_thread = true;
      ::pthread_setname_np(::pthread_self(), name);
      run();
    });
  } catch (const std::system_error& refusal) {
    errno = refusal.code().value();
    throw_system_failure("cannot start a thread (see ulimit -u)");
  }
}

bool on_service_thread() noexcept { return is_service_thread; }

}  // namespace onward::detail
