// The size of each peer's window of eager credit.
//
// Every peer starts with an equal share of the eager memory, which both ends know without a word.
// In a large job that is tiny, so a peer that uses its window is lent a full one. When there is
// nothing left to lend, the peers that have fallen silent are asked to give theirs back.

#include <algorithm>
#include <utility>

#include "protocol/protocol.hpp"

namespace onward::detail {

std::size_t protocol::credit_window(std::size_t memory, int peers) noexcept {
  // More than the upper bound buys no speed. Below the lower, even tiny messages would wait.
  const std::size_t share = memory / static_cast<std::size_t>(std::max(peers, 1));
  const std::size_t most = std::clamp<std::size_t>(memory / 2, 0, std::size_t{1} << 30U);
  return std::clamp(share, std::min<std::size_t>(most, 4096), most);
}

void protocol::set_window(peer_state& from, std::size_t window) noexcept {
  from.window = window;
  from.credit_batch = window / 4;
}

/// Returns whether the peer is owed more credit now.
bool protocol::widen_window(peer_state& from) noexcept {
  if (from.window == full_window_ || from.recalled || from.failed()) return false;
  const std::size_t more = full_window_ - from.window;
  if (more > lendable_credit_) {
    // In an all-to-all every peer asks, and each is heard from between two sweeps.
    if (++refused_widenings_ >= peers_.all().size()) recall_idle_windows();
    return false;
  }
  lendable_credit_ -= more;
  from.credit_owed += more;
  set_window(from, full_window_);
  return true;
}

void protocol::recall_idle_windows() noexcept {
  refused_widenings_ = 0;
  for (const auto& each : peers_.all()) {
    peer_state& from = *each;
    const bool idle =
        std::exchange(from.consumed_at_sweep, from.frames_consumed) == from.frames_consumed;
    if (from.window <= first_window_ || !idle) continue;
    if (from.failed()) {
      lendable_credit_ += from.window - first_window_;
      set_window(from, first_window_);
    } else if (!std::exchange(from.recalled, true)) {
      const number_head head{prefix_for(from, frame_kind::recall), from.window - first_window_};
      send_control(from, bytes_of(head));
    }
  }
}

/// What is spent on messages that the peer still holds cannot be given up.
void protocol::on_recall(peer_state& from, std::uint64_t wanted) noexcept {
  const number_head head{prefix_for(from, frame_kind::refund),
                         std::min<std::uint64_t>(wanted, from.credit)};
  from.credit -= head.number;
  send_control(from, bytes_of(head));
}

bool protocol::on_refund(peer_state& from, std::uint64_t amount) noexcept {
  if (!std::exchange(from.recalled, false) || amount > from.window - first_window_) return false;
  lendable_credit_ += amount;
  set_window(from, from.window - amount);
  // Credit freed since the recall may be all that the smaller window has.
  if (from.credit_owed >= from.credit_batch) answer(from, frame_kind::credit, 0);
  return true;
}

}  // namespace onward::detail
