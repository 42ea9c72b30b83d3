#include "engine/ownership.hpp"

#include "support/membarrier.hpp"

namespace onward::detail {

constinit thread_local unsigned engine_depth = 0;

void ownership::allow_visitors() noexcept {
  if (!membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED)) always_lock();
}

void ownership::enter_contended() noexcept {
  if (!mutex_.try_lock()) {
    waiting_.fetch_add(1, std::memory_order_relaxed);
    mutex_.lock();
    waiting_.fetch_sub(1, std::memory_order_relaxed);
  }
  if (unbiased_) {
    count_visit(std::memory_order_relaxed);
  } else {
    mutex_.unlock();  // The visitor has gone, and the odd count keeps the next one out.
  }
}

void ownership::leave_carefully(bool changed) noexcept {
  if (changed && sleepers_ != nullptr) sleepers_->rouse();
  count_visit(std::memory_order_release);
  if (unbiased_) mutex_.unlock();
}

bool ownership::try_visit() noexcept {
  if (visits() % 2 != 0 || wanted() || !mutex_.try_lock()) return false;
  if (!unbiased_) {
    contended_.store(true, std::memory_order_seq_cst);
    if (!membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED) || visits() % 2 != 0) {
      contended_.store(false, std::memory_order_release);
      mutex_.unlock();
      return false;
    }
  }
  ++engine_depth;
  assert(!visited_);
  visited_ = true;
  return true;
}

void ownership::end_visit() noexcept {
  assert(visited_ && engine_depth != 0);
  visited_ = false;
  --engine_depth;
  contended_.store(false, std::memory_order_release);
  mutex_.unlock();
}

}  // namespace onward::detail
