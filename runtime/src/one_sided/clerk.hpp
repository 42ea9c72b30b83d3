#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>

#include <onward/detail/list.hpp>

#include "one_sided/desk.hpp"
#include "transport/event_source.hpp"
#include "transport/host_memory.hpp"

namespace onward::detail {

class engine;
struct window_state;
struct window_target;

/// What a poll does for all of a rank's windows: it answers the rank's desk, and sends off the
/// batches that are still open. It looks at one line of shared memory, however many they are.
class window_clerk final : public event_source {
 public:
  explicit window_clerk(engine& /*owner*/) noexcept { busy_ = false; }

  /// The block of this rank's desk, which lasts as long as the job; or none, if there is no room.
  std::optional<std::uint64_t> open_desk(host_memory& host);
  /// Another rank's desk, or null if it cannot be mapped.
  desk* desk_in(host_memory& host, std::uint64_t block);

  std::uint64_t next_part_number() noexcept { return next_part_++; }
  /// Offers are answered between these two.
  void add_part(std::uint64_t number, window_state& window);
  void remove_part(std::uint64_t number) noexcept { parts_.erase(number); }

  /// Has the next poll send off the target's batch.
  void remember(window_target& target) noexcept;

  /// Returns whether there was an offer to answer.
  bool answer_desk() noexcept {
    if (desk_ == nullptr) return false;
    const std::uint64_t part = desk_->offered_part();
    return part >= desk::first_part && answer(part);
  }

  bool poll() noexcept override;
  /// An origin takes its offer back, rather than wake this rank.
  [[nodiscard]] int descriptor() const noexcept override { return -1; }

 private:
  bool answer(std::uint64_t part) noexcept;

  desk* desk_ = nullptr;
  list<window_target> open_batches_;
  std::map<std::uint64_t, window_state*> parts_;
  std::uint64_t next_part_ = desk::first_part;
  std::optional<std::uint64_t> desk_block_;
  std::map<std::uint64_t, mapping> desks_;
  std::array<std::byte, threshold::window_batch> answer_{};
};

}  // namespace onward::detail
