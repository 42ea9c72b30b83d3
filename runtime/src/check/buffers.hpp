#pragma once

// Two ways to notice that a program writes to memory which an operation owns. Freeing a large
// buffer unmaps it, which both take as a change.

#include <array>
#include <bitset>
#include <cstdint>
#include <span>

#include "check/claims.hpp"

namespace onward::detail::check {

/// For memory that must not change at all.
std::uint64_t fingerprint(std::span<const range> memory) noexcept;

/// The front of a buffer that a transfer fills, at some unknown time. That changes each byte once
/// at most, so a second change is the program's.
class landing {
 public:
  explicit landing(std::span<const range> memory) noexcept;

  void observe() noexcept;
  /// Whether observe() needs no system call.
  [[nodiscard]] bool cheap() const noexcept { return !large_; }
  [[nodiscard]] bool disturbed() const noexcept { return disturbed_; }

 private:
  static constexpr std::size_t most = 256;

  const unsigned char* front_;
  std::size_t size_;
  bool large_;
  std::array<unsigned char, most> seen_;
  std::bitset<most> changed_;
  bool disturbed_ = false;
};

}  // namespace onward::detail::check
