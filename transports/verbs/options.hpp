#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace onward::detail::verbs {

using duration = std::chrono::milliseconds;

/// Monotonic time to within a scheduler tick, for a few nanoseconds and no system call.
duration coarse_time() noexcept;

struct port_name {
  std::string device;
  unsigned number = 0;  // 0 for all of the device's.
};

struct options {
  /// From the ONWARD_VERBS_* settings and the process's limits.
  static options from_settings();

  std::vector<port_name> ports = {};  // Empty for the best.
  std::optional<unsigned> gid_index = {};
  std::optional<std::uint16_t> partition = {};  // With or without the bit for membership.
  std::uint8_t service_level = 0;
  std::uint8_t traffic_class = 106;  // For RoCE v2: DSCP 26 with ECN, the usual lossless class.
  std::size_t mtu = 4096;
  std::optional<bool> shared_queue = {};
  bool relaxed_ordering = false;
  std::string processors = {};  // Where the rank runs, as in "0-3"; empty for its own binding.
  std::uint32_t max_inline = 220;
  std::size_t pin_limit = std::size_t{1} << 30;
  std::string pin_limit_name = "ONWARD_VERBS_PIN_LIMIT";  // What to tell the user to raise.
  bool cache = true;

  std::function<duration()> clock = coarse_time;
  std::function<void(std::string_view)> note = {};
};

/// "8 MiB", "64 KiB" or "100 bytes", rounded up.
std::string size_text(std::size_t size);

}  // namespace onward::detail::verbs
