#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>
#include <type_traits>

#include "core/failure.hpp"

namespace onward::mpi {

enum class handle_kind : std::uint8_t {
  comm,
  group,
  datatype,
  file,
  errhandler,
  op,
  info,
  window,
  keyval,
  message,
  session,
  request,
};
inline constexpr std::size_t handle_kind_count = 12;

/// A handle of any ABI, as a number. No handle is ever followed as a pointer, so no wrong one can
/// crash a call.
using handle_bits = std::uintptr_t;

template <class Handle>
handle_bits to_bits(Handle handle) noexcept {
  if constexpr (std::is_pointer_v<Handle>) {
    return reinterpret_cast<handle_bits>(handle);
  } else {
    return static_cast<std::uint32_t>(handle);
  }
}

template <class Handle>
Handle from_bits(handle_bits bits) noexcept {
  if constexpr (std::is_pointer_v<Handle>) {
    return reinterpret_cast<Handle>(bits);
  } else {
    return static_cast<Handle>(bits);
  }
}

/// The handles that calls create are the same 32-bit numbers in every ABI, and no ABI predefines
/// one of them. From the top: two set bits, four of kind, four of generation, and a slot's index.
namespace dynamic_handle {
inline constexpr unsigned index_bits = 22;
inline constexpr std::uint32_t index_mask = (1U << index_bits) - 1;
inline constexpr std::uint32_t generation_mask = 0xFU << index_bits;

constexpr bool is(handle_bits bits) noexcept { return bits >> 30U == 3; }
constexpr handle_kind kind(handle_bits bits) noexcept {
  return static_cast<handle_kind>(bits >> 26U & 0xFU);
}
constexpr std::uint32_t first(handle_kind kind, std::uint32_t index) noexcept {
  return 3U << 30U | static_cast<std::uint32_t>(kind) << 26U | index;
}
constexpr std::uint32_t successor(std::uint32_t bits) noexcept {
  return (bits & ~generation_mask) | ((bits + (1U << index_bits)) & generation_mask);
}
}  // namespace dynamic_handle

template <class T>
struct pool_slot : T {
  std::uint32_t live = 0;  // Its handle, or 0 while it has none.
  std::uint32_t last = 0;  // The latest handle that it had.
  pool_slot* next_free = nullptr;
};

/// Slots named by dynamic handles. They never move and are never destroyed, so find() takes no
/// lock. The caller of the other functions holds the critical section.
template <class T>
class slot_pool {
 public:
  using slot = pool_slot<T>;

  [[nodiscard, gnu::always_inline]] slot* find(handle_bits bits) const noexcept {
    // The bits of a null or predefined handle would lead to a slot that another thread may own.
    if (!dynamic_handle::is(bits)) return nullptr;
    const std::uint32_t index = bits & dynamic_handle::index_mask;
    slot* chunk = chunks_[index / chunk_size].load(std::memory_order_acquire);
    if (chunk == nullptr) return nullptr;
    slot& found = chunk[index % chunk_size];
    return found.live == bits ? &found : nullptr;
  }

  /// The index of the slot that holds this address, if any does.
  [[nodiscard]] std::optional<handle_bits> index_at(const void* address) const noexcept {
    for (std::size_t i = 0; i != chunks_.size(); ++i) {
      const slot* chunk = chunks_[i].load(std::memory_order_acquire);
      if (chunk == nullptr) break;
      const handle_bits within = (to_bits(address) - to_bits(chunk)) / sizeof(slot);
      if (within < chunk_size) return i * chunk_size + within;
    }
    return {};
  }

  [[gnu::always_inline]] slot& take(handle_kind kind) {
    if (free_ == nullptr) [[unlikely]] {
      grow(kind);
    }
    slot& taken = *free_;
    free_ = taken.next_free;
    taken.live = taken.last = dynamic_handle::successor(taken.last);
    return taken;
  }

  void give_back(slot& given) noexcept {
    given.live = 0;
    given.next_free = free_;
    free_ = &given;
  }

  void end_all_handles() noexcept {
    for (std::uint32_t i = 0; i < size_; ++i)
      chunks_[i / chunk_size].load()[i % chunk_size].live = 0;
  }

 private:
  static constexpr std::uint32_t capacity = dynamic_handle::index_mask + 1;
  static constexpr std::uint32_t chunk_size = 512;

  [[gnu::noinline]] void grow(handle_kind kind) {
    if (size_ == capacity) {
      fail(MPI_ERR_OTHER, "all %u handles of this kind are in use; free or complete some",
           capacity);
    }
    auto* chunk = new slot[chunk_size];
    for (std::uint32_t i = chunk_size; i-- != 0;) {
      chunk[i].last = dynamic_handle::first(kind, size_ + i);
      give_back(chunk[i]);
    }
    chunks_[size_ / chunk_size].store(chunk, std::memory_order_release);
    size_ += chunk_size;
  }

  slot* free_ = nullptr;
  std::uint32_t size_ = 0;
  std::array<std::atomic<slot*>, capacity / chunk_size> chunks_{};
};

}  // namespace onward::mpi
