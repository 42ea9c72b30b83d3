#pragma once

// The state of memory in one run. The explorer makes every choice; this says what follows from it.

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "explorer.hpp"

namespace onward::memory_model {

inline constexpr std::size_t max_threads = 3;
inline constexpr std::size_t max_atomics = 48;

class machine {
 public:
  /// An atomic, and one of the values in its history.
  struct version {
    std::size_t atomic;
    std::size_t index;
  };

  void clear() noexcept {
    for (auto& values : history_) values.clear();
    uses_.clear();
    views_ = {};
    at_light_fences_ = at_full_fences_ = at_membarriers_ = {};
  }
  /// Before each access.
  void introduce(std::size_t atomic, std::uint64_t initial_value) {
    if (history_.at(atomic).empty()) history_[atomic].push_back({initial_value, {}});
  }

  [[nodiscard]] std::size_t oldest(std::size_t thread, std::size_t atomic) const noexcept {
    return views_[thread].oldest[atomic];
  }
  [[nodiscard]] std::size_t latest(std::size_t atomic) const noexcept {
    return history_[atomic].size() - 1;
  }
  [[nodiscard]] std::uint64_t value(version of) const noexcept {
    return history_[of.atomic][of.index].value;
  }

  void read(std::size_t thread, version from, std::memory_order order) noexcept {
    catch_up(thread, from);
    if (order != std::memory_order_relaxed && order != std::memory_order_release) {
      views_[thread].join(history_[from.atomic][from.index].published);
    }
  }
  /// An update continues the release sequence of the value that it replaces; a store ends it.
  void write(std::size_t thread, std::size_t atomic, std::uint64_t value, std::memory_order order,
             bool is_update) {
    catch_up(thread, {atomic, latest(atomic) + 1});
    view published = is_update ? history_[atomic].back().published : view{};
    if (order != std::memory_order_relaxed && order != std::memory_order_acquire) {
      ++views_[thread].releases[thread];
      published.join(views_[thread]);
    }
    history_[atomic].push_back({value, published});
  }

  /// Fences rule out stale values. By themselves they order no ordinary memory.
  void fence(std::size_t thread, access kind) noexcept {
    indices& own = views_[thread].oldest;
    raise(own, at_membarriers_);
    if (kind == access::light_fence) return raise(at_light_fences_, own);
    if (kind == access::membarrier) raise(own, at_light_fences_);
    raise(own, at_full_fences_);
    raise(at_full_fences_, own);
    if (kind == access::membarrier) raise(at_membarriers_, own);
  }

  /// Notes a use of ordinary memory. Returns whether it races with an earlier one.
  bool races(std::size_t thread, const void* start, std::size_t size, bool is_write) {
    const auto begin = reinterpret_cast<std::uintptr_t>(start);
    const view& own = views_[thread];
    const bool found = std::ranges::any_of(uses_, [&](const use& other) {
      return other.thread != thread && (is_write || other.is_write) && other.begin < begin + size &&
             begin < other.end && own.releases[other.thread] <= other.releases_before;
    });
    uses_.push_back({begin, begin + size, thread, own.releases[thread], is_write});
    return found;
  }

 private:
  using indices = std::array<std::uint8_t, max_atomics>;

  template <class Array>
  static void raise(Array& into, const Array& floor) noexcept {
    for (std::size_t i = 0; i != into.size(); ++i) into[i] = std::max(into[i], floor[i]);
  }

  /// From now on the thread reads nothing older.
  void catch_up(std::size_t thread, version to) noexcept {
    views_[thread].oldest[to.atomic] = static_cast<std::uint8_t>(to.index);
  }

  struct view {
    indices oldest{};
    /// How many of each thread's releases happen before this point.
    std::array<std::uint8_t, max_threads> releases{};

    void join(const view& other) noexcept {
      raise(oldest, other.oldest);
      raise(releases, other.releases);
    }
  };
  struct written {
    std::uint64_t value;
    view published;  // What a reader that acquires it gets to see.
  };
  struct use {
    std::uintptr_t begin;
    std::uintptr_t end;
    std::size_t thread;
    std::uint8_t releases_before;
    bool is_write;
  };

  std::array<std::vector<written>, max_atomics> history_;
  std::array<view, max_threads> views_;
  indices at_light_fences_{};
  indices at_full_fences_{};
  indices at_membarriers_{};
  std::vector<use> uses_;
};

}  // namespace onward::memory_model
