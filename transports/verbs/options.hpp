#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace onward::detail::verbs {

using duration = std::chrono::milliseconds;

/// Monotonic time to within a scheduler tick, for a few nanoseconds and no system call.
duration coarse_time() noexcept;

struct options {
  /// From the ONWARD_VERBS_* settings and the process's limits.
  static options from_settings();

  std::string device;  // Empty for the best.
  unsigned port = 0;   // 0 for the best.
  std::optional<unsigned> gid_index;
  std::uint32_t max_inline = 220;
  std::size_t pin_limit = std::size_t{1} << 30;
  std::string pin_limit_name = "ONWARD_VERBS_PIN_LIMIT";  // What to tell the user to raise.
  bool cache = true;

  std::function<duration()> clock = coarse_time;
  std::function<void(std::string_view)> note;
};

/// "8 MiB", "64 KiB" or "100 bytes", rounded up.
std::string size_text(std::size_t size);

}  // namespace onward::detail::verbs
