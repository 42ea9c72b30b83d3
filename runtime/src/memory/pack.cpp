#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <utility>

#include <onward/buffer.hpp>
#include <onward/layout.hpp>

#include "memory/segments.hpp"

namespace onward {

using detail::address;

namespace {

/// Equal runs of bytes on one side of a copy.
struct lane {
  address at;
  address stride;
};

constexpr std::size_t cache_line = 64;
/// Longer runs are left to memcpy, and to the processor's own prefetching.
constexpr std::size_t longest_inline_run = 512;

/// Calls use(move), where move(out, in) copies `size` bytes. So the way to copy is chosen once for
/// a whole loop, and for a short run is a few fixed-size moves, of which the last may overlap.
template <std::size_t Width = 32, class User>
void with_mover(std::size_t size, User use) noexcept {
  if (size == Width)
    return use([](std::byte* out, const std::byte* in) { std::memcpy(out, in, Width); });
  if constexpr (Width > 1) {
    if (size < Width) return with_mover<Width / 2>(size, use);
  }
  if constexpr (Width == 32) {
    if (size > longest_inline_run) {
      return use([size](std::byte* out, const std::byte* in) { std::memcpy(out, in, size); });
    }
  }
  use([tail = size - Width](std::byte* out, const std::byte* in) {
    std::memcpy(out, in, Width);
    if constexpr (Width == 32) {
      for (std::size_t i = Width; i < tail; i += Width) {
        std::memcpy(out + i, in + i, Width);
        asm("");  // Or the compiler makes the loop a call again.
      }
    }
    std::memcpy(out + tail, in + tail, Width);
  });
}

enum class copy_direction : std::uint8_t { gather, scatter };

/// Moves what a walk visits to or from consecutive bytes.
template <copy_direction Direction>
class run_copier {
 public:
  explicit run_copier(const void* packed) noexcept : packed_(reinterpret_cast<address>(packed)) {}

  void runs(address at, address stride, std::size_t count, std::size_t size) noexcept {
    move({at, stride}, {packed_, size}, count, size);
    packed_ += count * size;
  }

  void pieces(address at, std::span<const std::ptrdiff_t> offsets, std::size_t size) noexcept {
    with_mover(size, [at, offsets, size, first = packed_](auto mover) {
      address packed = first;
#pragma GCC unroll 4
      for (const std::ptrdiff_t offset : offsets) {
        move_one(mover, at + offset, packed);
        packed += size;
      }
    });
    packed_ += offsets.size() * size;
  }

  /// Copies an array of small structures field by field, in batches that stay in the cache, so
  /// that the choice of a copy loop is made once for each batch and not for each field.
  bool units(const detail::segment_list& list, address at, address stride,
             std::size_t count) noexcept {
    constexpr std::size_t batch = 32;
    constexpr std::size_t largest_structure = 256;
    if (!list.only_runs || list.size() > largest_structure) return false;
    for (std::size_t done = 0; done < count; done += batch) {
      lane column{packed_ + done * list.size(), list.size()};
      for (const detail::segment& field : list.segments) {
        move({at + done * stride + field.offset, stride}, column, std::min(batch, count - done),
             field.unit_size);
        column.at += field.unit_size;
      }
    }
    packed_ += count * list.size();
    return true;
  }

 private:
  template <class Mover>
  static void move_one(Mover mover, address scattered, address packed) noexcept {
    if constexpr (Direction == copy_direction::scatter) std::swap(scattered, packed);
    mover(reinterpret_cast<std::byte*>(packed), reinterpret_cast<const std::byte*>(scattered));
  }

  /// A processor's own prefetching stops at each page, and is slow to follow runs with gaps.
  static void move(lane scattered, lane packed, std::size_t count, std::size_t size) noexcept {
    constexpr std::size_t runs_ahead = 20;
    const bool sparse = scattered.stride >= cache_line && size <= longest_inline_run;
    const std::size_t prefetched = sparse && count > 2 * runs_ahead ? count - runs_ahead : 0;
    with_mover(size, [=](auto mover) {
      address there = scattered.at;
      address here = packed.at;
      const auto step = [&] {
        move_one(mover, there, here);
        there += scattered.stride;
        here += packed.stride;
      };
      const auto prefetch = [&](std::size_t within) {
        __builtin_prefetch(reinterpret_cast<void*>(there + runs_ahead * scattered.stride + within));
      };
      if (size <= cache_line / 2) {
#pragma GCC unroll 4
        for (std::size_t i = 0; i != prefetched; ++i, step()) prefetch(0);
      } else {
        for (std::size_t i = 0; i != prefetched; ++i, step()) {
          for (std::size_t within = 0; within < size; within += cache_line) prefetch(within);
          prefetch(size - 1);
        }
      }
#pragma GCC unroll 4
      for (std::size_t i = prefetched; i != count; ++i) step();
    });
  }

  address packed_;
};

}  // namespace

void pack(const const_buffer& from, std::size_t offset, void* to, std::size_t length) noexcept {
  if (from.shape != nullptr) {
    run_copier<copy_direction::gather> copier(to);
    detail::segment_walker(copier).array(*from.shape, reinterpret_cast<address>(from.data), offset,
                                         length);
  } else if (length != 0) {
    std::memcpy(to, static_cast<const std::byte*>(from.data) + offset, length);
  }
}

void unpack(const mutable_buffer& to, std::size_t offset, const void* from,
            std::size_t length) noexcept {
  if (to.shape != nullptr) {
    run_copier<copy_direction::scatter> copier(from);
    detail::segment_walker(copier).array(*to.shape, reinterpret_cast<address>(to.data), offset,
                                         length);
  } else if (length != 0) {
    std::memcpy(static_cast<std::byte*>(to.data) + offset, from, length);
  }
}

void copy(const const_buffer& from, const mutable_buffer& to) noexcept {
  if (from.data == to.data && from.shape == to.shape) return;
  if (to.shape == nullptr) return pack(from, 0, to.data, from.size);
  if (from.shape == nullptr) return unpack(to, 0, from.data, from.size);
  std::array<std::byte, 8192> stage;
  for (std::size_t done = 0; done < from.size; done += stage.size()) {
    const std::size_t length = std::min(stage.size(), from.size - done);
    pack(from, done, stage.data(), length);
    unpack(to, done, stage.data(), length);
  }
}

}  // namespace onward
