#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>
#include <utility>

namespace onward::detail {

/// Owns a readable and writable memory mapping. It is empty, with errno set, if mmap failed.
class mapping {
 public:
  mapping() = default;
  mapping(mapping&& other) noexcept
      : data_(std::exchange(other.data_, nullptr)), size_(std::exchange(other.size_, 0)) {}
  mapping& operator=(mapping&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~mapping() {
    if (data_ != nullptr) ::munmap(data_, size_);
  }

  static mapping shared(int fd, std::uint64_t offset, std::size_t size) noexcept {
    return {MAP_SHARED, fd, offset, size};
  }
  /// It lies at `wish` if that place is free.
  static mapping anonymous(std::size_t size, void* wish = nullptr) noexcept {
    return {MAP_PRIVATE | MAP_ANONYMOUS, -1, 0, size, wish};
  }

  explicit operator bool() const noexcept { return data_ != nullptr; }
  [[nodiscard]] std::byte* data() const noexcept { return data_; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }

 private:
  mapping(int flags, int fd, std::uint64_t offset, std::size_t size,
          void* wish = nullptr) noexcept {
    void* at = ::mmap(wish, size, PROT_READ | PROT_WRITE, flags, fd, static_cast<off_t>(offset));
    if (at == MAP_FAILED) return;
    data_ = static_cast<std::byte*>(at);
    size_ = size;
  }

  std::byte* data_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace onward::detail
