#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace onward::detail {

enum class setting_type : std::uint8_t {
  flag,    ///< 0 or 1; also true, false, on, off, yes and no.
  number,  ///< A whole number, with an optional K, M or G for powers of 1,024.
  choice,  ///< One of `choices`.
  list,    ///< Some of `choices`, with commas between.
  text,
};

struct setting {
  std::string_view name;
  setting_type type;
  std::string_view fallback;  // Empty if the default is worked out at run time.
  std::string_view choices;   // With commas between. For a number, any range: "3 to 900".
  std::string_view help;
};

/// The one table of settings, from settings_table.cpp.
std::span<const setting> all_settings() noexcept;

/// What a setting takes, in words.
std::string accepted_values(const setting& entry);

/// What a setting is when its variable holds `given`. Throws onward::error for a bad value.
std::string checked_value(const setting& entry, std::string_view given);

/// Checks every ONWARD_* variable. Throws onward::error for a bad value, and returns a warning,
/// with the nearest known name, for each unknown name.
std::vector<std::string> check_settings();

/// A setting's value or default; empty if it has neither. Choices come in lower case. These read
/// the environment on each call, and throw for a bad value or a name that is not in the table.
std::string setting_text(std::string_view name);
std::vector<std::string> setting_list(std::string_view name);
std::optional<std::uint64_t> setting_number(std::string_view name);
bool setting_flag(std::string_view name);

}  // namespace onward::detail
