#pragma once

#include <array>
#include <cstddef>
#include <cstring>
#include <memory>
#include <utility>
#include <vector>

#include <onward/buffer.hpp>
#include <onward/detail/pool.hpp>
#include <onward/layout.hpp>

namespace onward::detail {

inline bool same_memory(const const_buffer& a, const const_buffer& b) noexcept {
  return a.data == b.data && a.shape == b.shape;
}

inline void copy_unless_in_place(const const_buffer& from, const mutable_buffer& to) noexcept {
  if (from.size != 0 && !same_memory(from, to)) copy(from, to);
}

/// Part of a buffer. If it has a shape, the part must consist of whole elements.
template <class Buffer>
Buffer slice(const Buffer& whole, std::size_t offset, std::size_t size) noexcept {
  if (size == 0) return {};
  if (whole.shape == nullptr) {
    return {displace(whole.data, static_cast<std::ptrdiff_t>(offset)), size};
  }
  const layout& element = *whole.shape;
  const auto first = static_cast<std::ptrdiff_t>(offset / element.size());
  return element.view(displace(whole.data, first * element.extent()), size / element.size());
}

template <class T>
pooled_list<T> in_pool(std::vector<T>&& list) {
  return {list.begin(), list.end()};
}

/// One block for each rank: equal parts of a buffer, which take no memory to describe, or a list.
template <class Buffer>
class blocks {
 public:
  blocks(Buffer whole, int count) noexcept
      : whole_(whole), block_size_(whole.size / static_cast<std::size_t>(count)) {}
  explicit blocks(pooled_list<Buffer>&& list) noexcept : list_(std::move(list)) {}

  Buffer operator[](int rank) const noexcept {
    return list_.empty() ? slice(whole_, rank * block_size_, block_size_) : list_[rank];
  }
  /// Only for equal parts.
  [[nodiscard]] const Buffer& whole() const noexcept { return whole_; }
  [[nodiscard]] std::size_t size_of(int rank) const noexcept {
    return list_.empty() ? block_size_ : list_[rank].size;
  }
  [[nodiscard]] std::size_t total_size() const noexcept {
    std::size_t total = whole_.size;
    for (const Buffer& block : list_) total += block.size;
    return total;
  }

 private:
  Buffer whole_;
  std::size_t block_size_ = 0;
  pooled_list<Buffer> list_;
};

/// Uninitialised working memory, which lies in the coroutine's frame if it is small.
class scratch {
 public:
  explicit scratch(std::size_t size)
      : large_(size > small_size ? std::make_unique_for_overwrite<std::byte[]>(size) : nullptr),
        size_(size) {}
  scratch(const scratch&) = delete;
  scratch& operator=(const scratch&) = delete;

  [[nodiscard]] std::byte* data() noexcept { return large_ ? large_.get() : small_.data(); }
  [[nodiscard]] mutable_buffer all() noexcept { return {data(), size_}; }
  [[nodiscard]] mutable_buffer part(std::size_t offset, std::size_t size) noexcept {
    return {data() + offset, size};
  }

 private:
  static constexpr std::size_t small_size = 64;

  std::unique_ptr<std::byte[]> large_;
  std::size_t size_;
  std::array<std::byte, small_size> small_;
};

/// A buffer's bytes in one piece: in place, or as a copy if the buffer has a shape.
class packed_input {
 public:
  explicit packed_input(const const_buffer& from)
      : copy_(from.shape != nullptr ? from.size : 0), bytes_(from) {
    if (from.shape == nullptr) return;
    copy(from, copy_.all());
    bytes_ = copy_.all();
  }

  [[nodiscard]] const const_buffer& bytes() const noexcept { return bytes_; }

 private:
  scratch copy_;
  const_buffer bytes_;
};

/// Room in one piece for what belongs in a buffer, which holds it after flush().
class packed_output {
 public:
  explicit packed_output(const mutable_buffer& to)
      : copy_(to.shape != nullptr ? to.size : 0), to_(to) {}

  [[nodiscard]] mutable_buffer bytes() noexcept { return to_.shape != nullptr ? copy_.all() : to_; }
  void flush() noexcept { copy_unless_in_place(bytes(), to_); }

 private:
  scratch copy_;
  mutable_buffer to_;
};

}  // namespace onward::detail
