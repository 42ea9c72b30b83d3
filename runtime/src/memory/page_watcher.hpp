#pragma once

#include <cstdint>
#include <vector>

namespace onward::detail {

/// Whole pages, [begin, end).
struct page_range {
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;

  static page_range around(const void* data, std::size_t size) noexcept;

  [[nodiscard]] std::size_t size() const noexcept { return end - begin; }
  [[nodiscard]] bool holds(page_range other) const noexcept {
    return begin <= other.begin && other.end <= end;
  }
  [[nodiscard]] bool overlaps(page_range other) const noexcept {
    return begin < other.end && other.begin < end;
  }
};

/// Learns from the kernel, through userfaultfd, which addresses have lost their pages. It sees
/// raw system calls too, and hooks nothing.
class page_watcher {
 public:
  page_watcher();

  /// False if this kernel, or its policy, allows no watching.
  explicit operator bool() const noexcept { return log_ != nullptr; }

  /// Whether these pages are of a kind that can be watched. Either answer is remembered.
  bool can_watch(page_range pages);
  /// From now on, reports any change to these pages. False if that cannot be promised.
  bool watch(page_range pages);

  /// Whether next_change() knows of every change so far. It does not while another thread is in
  /// the middle of one, although the address may already have been mapped again.
  [[nodiscard]] bool up_to_date() const noexcept;

  /// The oldest change that this watcher has not yet returned, or an empty range.
  page_range next_change() noexcept;

 private:
  class change_log;

  change_log* log_;
  std::uint64_t changes_seen_ = 0;
  // These two save reading /proc/self/maps for each buffer.
  std::vector<page_range> private_memory_;
  std::vector<page_range> refused_memory_;
  unsigned refusals_recalled_ = 0;
};

}  // namespace onward::detail
