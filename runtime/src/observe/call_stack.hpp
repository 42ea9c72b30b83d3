#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include <onward/detail/source.hpp>

namespace onward::detail {

/// One thread's return addresses. Taking them costs microseconds and allocates nothing, so a signal
/// handler may; any thread can name them later.
class call_stack {
 public:
  /// In a signal handler, it starts at the code that was interrupted.
  void capture() noexcept;

  [[nodiscard]] std::span<void* const> addresses() const noexcept {
    return std::span(addresses_).first(size_);
  }

  /// Python's frames, which can be read only while the thread stands still. Empty for others.
  [[nodiscard]] std::vector<source_frame> interpreted_frames() const;
  /// From the inside out, as far as `main`. Onward's own innermost ones are left out.
  [[nodiscard]] std::vector<source_frame> program_frames(
      const std::vector<source_frame>& interpreted) const;
  /// The same with Onward's own.
  [[nodiscard]] std::vector<source_frame> all_frames(
      const std::vector<source_frame>& interpreted) const;

 private:
  [[nodiscard]] std::vector<source_frame> frames_from(
      std::span<void* const> addresses, const std::vector<source_frame>& interpreted) const;

  std::array<void*, 48> addresses_{};
  std::size_t size_ = 0;
  void* python_thread_ = nullptr;
};

}  // namespace onward::detail
