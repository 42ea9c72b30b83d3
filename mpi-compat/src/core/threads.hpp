#pragma once

namespace onward::mpi {

/// Whether the program asked for MPI_THREAD_MULTIPLE. It never changes once threads may read it.
inline constinit bool concurrent = false;

/// For info objects, error codes and the handles of error handlers. The standard lets any thread
/// use those at any time, even before MPI_Init.
struct at_any_level_t {};
inline constexpr at_any_level_t at_any_level;

/// Guards this layer's shared state, at the cost of one test unless calls are concurrent. It is
/// recursive. Never wait for an operation or call the user's code while holding it.
class critical_section {
 public:
  critical_section() noexcept : locked_(concurrent) {
    if (locked_) [[unlikely]] {
      lock();
    }
  }
  explicit critical_section(at_any_level_t /*tag*/) noexcept : locked_(true) { lock(); }
  ~critical_section() {
    if (locked_) [[unlikely]] {
      unlock();
    }
  }
  critical_section(const critical_section&) = delete;
  critical_section& operator=(const critical_section&) = delete;

 private:
  [[gnu::cold, gnu::noinline]] static void lock() noexcept;
  [[gnu::cold, gnu::noinline]] static void unlock() noexcept;

  bool locked_;
};

}  // namespace onward::mpi
