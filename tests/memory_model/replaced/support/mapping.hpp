#pragma once

// Takes the place of the product's header. This mapping owns nothing, so that every rank can have
// the same memory at the same address, run after run.

#include <cstddef>
#include <span>
#include <utility>

namespace onward::detail {

class mapping {
 public:
  mapping() = default;
  explicit mapping(std::span<std::byte> memory) noexcept : memory_(memory) {}
  mapping(mapping&& other) noexcept : memory_(std::exchange(other.memory_, {})) {}

  [[nodiscard]] std::byte* data() const noexcept { return memory_.data(); }
  [[nodiscard]] std::size_t size() const noexcept { return memory_.size(); }

 private:
  std::span<std::byte> memory_;
};

}  // namespace onward::detail
