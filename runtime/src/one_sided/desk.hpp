#pragma once

// The two lock-free structures by which a rank reaches memory that only its owner has mapped.
// docs/shared-memory.md has diagrams. Both lie in shared memory, and begin as zeros.

#include <array>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "observe/thresholds.hpp"
#include "support/ordering.hpp"

namespace onward::detail {

/// Where one origin at a time offers a batch to this rank, and can take the offer back.
///
/// - The paper is the origin's from its claim to its offer, and again once it has seen the answer
///   or withdrawn the offer.
/// - An offer names one of the rank's parts. Only the holder of that part's update lock answers or
///   withdraws it, so the batch is carried out exactly once, by one side.
/// - An origin that stops or dies with the desk only keeps the others from using it.
class alignas(128) desk {
 public:
  /// Parts are numbered from here.
  static constexpr std::uint64_t first_part = 3;

  // For origins.

  bool try_offer(std::uint64_t part, std::span<const std::byte> records) noexcept {
    assert(part >= first_part);
    std::uint64_t expected = vacant;
    if (!state_.compare_exchange_weak(expected, claimed, std::memory_order_acquire)) return false;
    write(records);
    state_.store(part, std::memory_order_release);
    return true;
  }
  [[nodiscard]] bool is_vacant() const noexcept {
    return state_.load(std::memory_order_relaxed) == vacant;
  }
  [[nodiscard]] bool is_answered() const noexcept {
    return state_.load(std::memory_order_acquire) == answered;
  }
  /// After reading the answer; or with the lock, to withdraw an offer that has none.
  void vacate() noexcept { state_.store(vacant, std::memory_order_release); }

  // For the owner.

  /// Less than first_part if there is no offer. The paper may be read only after asking again with
  /// the lock.
  [[nodiscard]] std::uint64_t offered_part() const noexcept {
    return state_.load(std::memory_order_acquire);
  }
  void answer(std::span<const std::byte> reply) noexcept {
    write(reply);
    state_.store(answered, std::memory_order_release);
  }

  [[nodiscard]] std::span<const std::byte> paper() const noexcept { return {paper_.data(), size_}; }

 private:
  static constexpr std::uint64_t vacant = 0;
  static constexpr std::uint64_t claimed = 1;
  static constexpr std::uint64_t answered = 2;

  void write(std::span<const std::byte> text) noexcept {
    assert(text.size() <= paper_.size());
    size_ = text.size();
    std::memcpy(paper_.data(), text.data(), text.size());
  }

  ordering::atomic<std::uint64_t> state_;
  std::size_t size_;
  std::array<std::byte, threshold::window_batch> paper_;
};

/// Keeps cross-memory attach out of a part that its owner has given up. A window that has lost a
/// rank closes without its barrier, so an origin may not know yet.
///
/// An origin sets its mark and then looks at the gate. The owner shuts the gate and then looks at
/// the marks. With a fence between, the origin stays out or the owner waits for it.
class gate {
 public:
  using mark = ordering::atomic<bool>;

  static constexpr std::size_t footprint(std::size_t ranks) noexcept {
    return (ranks + 1) * sizeof(mark);
  }

  gate() = default;
  explicit gate(std::byte* memory) noexcept : shut_(reinterpret_cast<mark*>(memory)) {}

  /// leave() must follow either way.
  bool enter(int rank) noexcept {
    mark_of(rank).store(true, std::memory_order_relaxed);
    ordering::full_fence();
    return !shut_->load(std::memory_order_relaxed);
  }
  /// Returns whether the owner may be waiting for this.
  bool leave(int rank) noexcept {
    mark_of(rank).store(false, std::memory_order_release);
    ordering::full_fence();
    return shut_->load(std::memory_order_relaxed);
  }

  void shut() noexcept {
    shut_->store(true, std::memory_order_relaxed);
    ordering::full_fence();
  }
  [[nodiscard]] bool is_inside(int rank) const noexcept {
    return mark_of(rank).load(std::memory_order_acquire);
  }

 private:
  [[nodiscard]] mark& mark_of(int rank) const noexcept { return shut_[1 + rank]; }

  mark* shut_ = nullptr;  // Each rank's mark follows it.
};

}  // namespace onward::detail
