#pragma once

#include <cstddef>

#include <onward/detail/config.hpp>

namespace onward {

class layout;

/// Memory to send from: `size` bytes of data. They are contiguous, unless `shape` says where each
/// element lies relative to `data`; then `size` is the packed size, and `data` may be null.
/// A buffer owns neither the memory nor the layout.
struct const_buffer {
  const void* data = nullptr;
  std::size_t size = 0;
  const layout* shape = nullptr;
};

/// Memory to receive into; see const_buffer.
struct mutable_buffer {
  void* data = nullptr;
  std::size_t size = 0;
  const layout* shape = nullptr;

  operator const_buffer() const noexcept { return {data, size, shape}; }
};

/// Copies bytes [offset, offset + length) of the packed form of `from` to `to`.
ONWARD_API void pack(const const_buffer& from, std::size_t offset, void* to,
                     std::size_t length) noexcept;

/// The reverse of pack: `from` holds bytes [offset, offset + length) of the packed form of `to`.
ONWARD_API void unpack(const mutable_buffer& to, std::size_t offset, const void* from,
                       std::size_t length) noexcept;

/// Copies from.size bytes, which must fit in `to`, between buffers of any shape.
ONWARD_API void copy(const const_buffer& from, const mutable_buffer& to) noexcept;

}  // namespace onward
