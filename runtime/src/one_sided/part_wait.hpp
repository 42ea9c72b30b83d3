#pragma once

#include <cstdint>

#include "engine/condition.hpp"

namespace onward::detail {

/// What a report needs to know of a wait for the lock of one rank's part of a window.
class part_wait : public condition {
 public:
  [[nodiscard]] std::uint64_t context() const noexcept { return context_; }
  /// The rank in the job that owns the part.
  [[nodiscard]] int part() const noexcept { return part_; }

 protected:
  part_wait(engine& owner, std::uint64_t context, int part) noexcept
      : condition(owner, peer_id::any), context_(context), part_(part) {}
  ~part_wait() = default;

 private:
  std::uint64_t context_;
  int part_;
};

}  // namespace onward::detail
