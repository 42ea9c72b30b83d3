#pragma once

#include <chrono>
#include <cstddef>

#include <onward/task.hpp>

namespace onward {

namespace detail {
class timer_queue;
}

/// Completes at a time. A rank that has one pending is never taken for deadlocked.
class ONWARD_API [[nodiscard]] timer final : public operation {
 public:
  using clock = std::chrono::steady_clock;

  explicit timer(clock::time_point due)
      : operation(detail::current_engine(), detail::operation_kind::outside, {}), due_(due) {}
  timer(timer&&) noexcept = default;
  ~timer() { settle(); }

  void start() noexcept override;
  [[nodiscard]] onward::error error() const override;

 private:
  friend class detail::timer_queue;

  void withdraw() noexcept override;

  clock::time_point due_;
  std::size_t place_ = 0;  // In the queue's heap.
};

inline timer sleep_until(timer::clock::time_point due) { return timer(due); }

/// The time counts from this call.
template <class Rep, class Period>
timer sleep_for(std::chrono::duration<Rep, Period> length) {
  using seconds = std::chrono::duration<double>;
  const bool endless = seconds(length) > seconds(timer::clock::duration::max()) / 2;
  if (endless) return timer(timer::clock::time_point::max());
  return timer(timer::clock::now() + std::chrono::ceil<timer::clock::duration>(length));
}

}  // namespace onward
