#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>

namespace onward::detail::tcp {

/// Picks the few sources that all recent input came from, if there are so few. Reading those
/// blindly finds a message one system call sooner than asking which is ready.
template <class Source>
class spin_set {
 public:
  [[nodiscard]] std::span<Source* const> members() const noexcept { return chosen_.view(); }

  /// Notes input from `source`. Returns whether members() changed.
  bool note(Source& source) noexcept {
    if (chosen_.size != 0 && !chosen_.holds(source)) {
      clear();
      return true;
    }
    if (!seen_.holds(source)) {
      if (seen_.size == capacity) clear();
      seen_.items[seen_.size++] = &source;
    }
    if (++inputs_ < window) return false;
    const bool changed = seen_.size != chosen_.size;
    chosen_ = seen_;
    seen_ = {};
    inputs_ = 0;
    return changed;
  }

  void clear() noexcept { *this = {}; }

 private:
  static constexpr std::size_t capacity = 2;
  static constexpr unsigned window = 16;

  struct few {
    std::array<Source*, capacity> items{};
    std::size_t size = 0;

    [[nodiscard]] std::span<Source* const> view() const noexcept { return {items.data(), size}; }
    [[nodiscard]] bool holds(const Source& source) const noexcept {
      return std::ranges::find(view(), &source) != view().end();
    }
  };

  few chosen_;
  few seen_;
  unsigned inputs_ = 0;
};

}  // namespace onward::detail::tcp
