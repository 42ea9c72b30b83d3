#include "support/threads.hpp"

#include <pthread.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <mutex>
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

/// Enters this thread in the list for as long as it lives.
class listed_thread {
 public:
  listed_thread() {
    const std::lock_guard hold(mutex);
    ::pthread_getcpuclockid(::pthread_self(), &all()[::gettid()]);
  }
  listed_thread(const listed_thread&) = delete;
  listed_thread& operator=(const listed_thread&) = delete;
  ~listed_thread() {
    const std::lock_guard hold(mutex);
    all().erase(::gettid());
  }

  /// Never destroyed, as the threads may outlive `main`.
  static std::map<pid_t, clockid_t>& all() {
    static auto* const threads = new std::map<pid_t, clockid_t>;
    return *threads;
  }
  static inline std::mutex mutex;
};

}  // namespace

std::thread start_service_thread(const char* name, std::function<void()> body) {
  try {
    const signals_blocked blocked;
    return std::thread([name, run = std::move(body)] {
      is_service_thread = true;
      const listed_thread listed;
      ::pthread_setname_np(::pthread_self(), name);
      run();
    });
  } catch (const std::system_error& refusal) {
    errno = refusal.code().value();
    throw_system_failure("cannot start a thread (see ulimit -u)");
  }
}

bool on_service_thread() noexcept { return is_service_thread; }

std::map<pid_t, clockid_t> service_threads() {
  const std::lock_guard hold(listed_thread::mutex);
  return listed_thread::all();
}

}  // namespace onward::detail
