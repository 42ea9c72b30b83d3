#include "one_sided/clerk.hpp"

#include "one_sided/window_state.hpp"

namespace onward::detail {

std::optional<std::uint64_t> window_clerk::open_desk(host_memory& host) {
  if (!desk_block_) desk_block_ = host.allocate(sizeof(desk));
  if (desk_block_) desk_ = desk_in(host, *desk_block_);
  return desk_ != nullptr ? desk_block_ : std::nullopt;
}

desk* window_clerk::desk_in(host_memory& host, std::uint64_t block) {
  mapping& memory = desks_[block];
  if (!memory) memory = host.map(block, sizeof(desk));
  return reinterpret_cast<desk*>(memory.data());
}

void window_clerk::add_part(std::uint64_t number, window_state& window) {
  parts_.emplace(number, &window);
  busy_ = true;
}

void window_clerk::remember(window_target& target) noexcept {
  if (!target.linked()) open_batches_.push_back(target);
  busy_ = true;
}

bool window_clerk::poll() noexcept {
  bool moved = answer_desk();
  for (; !open_batches_.empty(); moved = true) dispatch_batch(open_batches_.pop_front());
  busy_ = !parts_.empty();
  return moved;
}

bool window_clerk::answer(std::uint64_t part) noexcept {
  const auto found = parts_.find(part);
  if (found == parts_.end()) return false;
  window_state& window = *found->second;
  const update_lock hold(*window.own->locks, std::try_to_lock);
  if (!hold || desk_->offered_part() != part) return false;
  bool refused = false;
  desk_->answer(serve_batch(window, desk_->paper(), answer_, refused));
  return true;
}

}  // namespace onward::detail
