#pragma once

// What a tool may read of the runtime. Both lists have the same entries, in the same order, for the
// life of the process; they need no job.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <onward/detail/config.hpp>

namespace onward {

struct setting_value {
  std::string_view name;  ///< Of its environment variable.
  std::string_view help;
  std::string value;  ///< Empty if the runtime works out a default for itself.
};

/// How often this process has taken one path.
struct counter_value {
  std::string_view name;
  std::string_view help;
  std::uint64_t value;
};

/// Throws onward::error if a variable holds a bad value.
ONWARD_API std::vector<setting_value> settings();
ONWARD_API std::vector<counter_value> counters();

namespace detail {
/// False also for a bad value, which start-up refuses.
ONWARD_API bool setting_is_on(std::string_view name) noexcept;
}  // namespace detail

}  // namespace onward
