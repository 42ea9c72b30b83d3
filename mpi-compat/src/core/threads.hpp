#pragma once

namespace onward::mpi {

/// Whether the program asked for MPI_THREAD_MULTIPLE. It never changes once threads may read it.
inline constinit bool concurrent = false;

/// Guards this layer's shared state, at the cost of one test unless calls are concurrent. It is
/// recursive. Never wait for an operation or call the user's code while holding it.
class critical_section {
 public:
  critical_section() noexcept : locked_(concurrent) {
    if (locked_) [[unlikely]] {
      lock();
    }
  }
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
