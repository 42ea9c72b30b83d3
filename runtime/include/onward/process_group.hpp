#pragma once

#include <memory>
#include <span>
#include <vector>

#include <onward/detail/config.hpp>

namespace onward {

/// An ordered set of processes that never changes, so copies share it. A process of this job goes
/// by its rank in the job; one of another job by a higher number, which only this process knows.
class ONWARD_API process_group {
 public:
  static constexpr int absent = -1;

  process_group() = default;
  /// No member may be listed twice.
  explicit process_group(std::vector<int> members);

  [[nodiscard]] int size() const noexcept { return static_cast<int>(members_.size()); }
  [[nodiscard]] std::span<const int> members() const noexcept { return members_; }
  /// A member's position, or `absent`. It takes logarithmic time.
  [[nodiscard]] int rank_of(int member) const;

 private:
  struct storage;

  std::shared_ptr<storage> storage_;
  std::span<const int> members_;
};

}  // namespace onward
