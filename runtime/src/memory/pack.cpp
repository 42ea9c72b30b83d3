#include <algorithm>
#include <array>
#include <cstring>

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

template <class Move>
void each_run(lane to, lane from, std::size_t count, Move move) noexcept {
  for (; count != 0; --count, to.at += to.stride, from.at += from.stride) {
    move(reinterpret_cast<std::byte*>(to.at), reinterpret_cast<const std::byte*>(from.at));
  }
}

/// Runs of Width to 2 * Width bytes: one fixed-size move, or two that overlap, and no call.
template <std::size_t Width>
void copy_short_runs(lane to, lane from, std::size_t count, std::size_t size) noexcept {
  if (size == Width) {
    each_run(to, from, count,
             [](std::byte* out, const std::byte* in) { std::memcpy(out, in, Width); });
    return;
  }
  each_run(to, from, count, [tail = size - Width](std::byte* out, const std::byte* in) {
    std::memcpy(out, in, Width);
    std::memcpy(out + tail, in + tail, Width);
  });
}

void copy_runs(lane to, lane from, std::size_t count, std::size_t size) noexcept {
  if (size > 64) {
    each_run(to, from, count,
             [size](std::byte* out, const std::byte* in) { std::memcpy(out, in, size); });
  } else if (size >= 32) {
    copy_short_runs<32>(to, from, count, size);
  } else if (size >= 16) {
    copy_short_runs<16>(to, from, count, size);
  } else if (size >= 8) {
    copy_short_runs<8>(to, from, count, size);
  } else if (size >= 4) {
    copy_short_runs<4>(to, from, count, size);
  } else if (size >= 2) {
    copy_short_runs<2>(to, from, count, size);
  } else {
    copy_short_runs<1>(to, from, count, size);
  }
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
  static void move(lane scattered, lane packed, std::size_t count, std::size_t size) noexcept {
    if constexpr (Direction == copy_direction::gather) {
      copy_runs(packed, scattered, count, size);
    } else {
      copy_runs(scattered, packed, count, size);
    }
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
