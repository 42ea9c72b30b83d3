#pragma once

// Takes the place of the product's header, and hands each access to the explorer. During a run the
// explorer keeps an atomic's values, and the object itself stays as the run found it.

#include <atomic>
#include <cstdint>
#include <cstring>

#include "explorer.hpp"

namespace onward::detail::ordering {

template <class T>
class atomic {
 public:
  static constexpr bool is_always_lock_free = std::atomic<T>::is_always_lock_free;

  atomic() = default;
  constexpr atomic(T value) noexcept : value_(value) {}
  atomic(const atomic&) = delete;
  atomic& operator=(const atomic&) = delete;

  T load(std::memory_order order = strongest, const char* caller = __builtin_FUNCTION()) const {
    return memory_model::exploring() ? from_bits(memory_model::load(at(order, caller))) : value_;
  }
  void store(T value, std::memory_order order = strongest,
             const char* caller = __builtin_FUNCTION()) {
    if (memory_model::exploring()) return memory_model::store(at(order, caller), to_bits(value));
    value_ = value;
  }

  T exchange(T value, std::memory_order order = strongest,
             const char* caller = __builtin_FUNCTION()) {
    return update(at(order, caller), value, [](bits /*old*/, bits operand) { return operand; });
  }
  T fetch_add(T value, std::memory_order order = strongest,
              const char* caller = __builtin_FUNCTION()) {
    return update(at(order, caller), value, [](bits old, bits operand) { return old + operand; });
  }
  T fetch_sub(T value, std::memory_order order = strongest,
              const char* caller = __builtin_FUNCTION()) {
    return update(at(order, caller), value, [](bits old, bits operand) { return old - operand; });
  }
  T fetch_or(T value, std::memory_order order = strongest,
             const char* caller = __builtin_FUNCTION()) {
    return update(at(order, caller), value, [](bits old, bits operand) { return old | operand; });
  }
  T fetch_and(T value, std::memory_order order = strongest,
              const char* caller = __builtin_FUNCTION()) {
    return update(at(order, caller), value, [](bits old, bits operand) { return old & operand; });
  }
  bool compare_exchange_weak(T& expected, T desired, std::memory_order order = strongest,
                             const char* caller = __builtin_FUNCTION()) {
    bits seen = to_bits(expected);
    if (!memory_model::exploring()) {
      expected = value_;
      if (seen == to_bits(value_)) value_ = desired;
      return seen == to_bits(expected);
    }
    const bool done = memory_model::compare_exchange(at(order, caller), seen, to_bits(desired));
    expected = from_bits(seen);
    return done;
  }

 private:
  using bits = std::uint64_t;
  static_assert(sizeof(T) <= sizeof(bits));
  static constexpr std::memory_order strongest = std::memory_order_seq_cst;

  static bits to_bits(T value) noexcept {
    bits result = 0;
    std::memcpy(&result, &value, sizeof value);
    return result;
  }
  static T from_bits(bits value) noexcept {
    T result{};
    std::memcpy(static_cast<void*>(&result), &value, sizeof result);
    return result;
  }
  memory_model::atomic_access at(std::memory_order order, const char* caller) const noexcept {
    return {this, to_bits(value_), order, caller};
  }
  T update(const memory_model::atomic_access& where, T operand, bits (*change)(bits, bits)) {
    if (memory_model::exploring()) {
      return from_bits(memory_model::update(where, change, to_bits(operand)));
    }
    value_ = from_bits(change(where.initial_value, to_bits(operand)));
    return from_bits(where.initial_value);
  }

  T value_{};
};

class mutex {
 public:
  bool try_lock() {
    bool was_held = false;
    return held_.compare_exchange_weak(was_held, true, std::memory_order_acquire);
  }
  void lock() {
    memory_model::until([this] { return try_lock(); });
  }
  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  atomic<bool> held_;
};

inline void light_fence(const char* caller = __builtin_FUNCTION()) {
  memory_model::fence(memory_model::access::light_fence, caller);
}

inline void full_fence(const char* caller = __builtin_FUNCTION()) {
  memory_model::fence(memory_model::access::full_fence, caller);
}

}  // namespace onward::detail::ordering
