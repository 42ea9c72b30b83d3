#include "observe/settings.hpp"

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdlib>
#include <numeric>

#include <onward/error.hpp>

namespace onward::detail {
namespace {

std::string trimmed(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos) return {};
  return std::string(text.substr(first, text.find_last_not_of(" \t\r\n") - first + 1));
}

std::vector<std::string> split_at_commas(std::string_view text) {
  std::vector<std::string> items;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find(','), text.size());
    if (std::string item = trimmed(text.substr(0, end)); !item.empty()) items.push_back(item);
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return items;
}

bool among(std::string_view word, std::string_view choices) {
  const std::vector<std::string> all = split_at_commas(choices);
  return std::ranges::find(all, word) != all.end();
}

std::optional<std::uint64_t> parse_number(std::string_view text) {
  std::uint64_t value = 0;
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (failure != std::errc{}) return std::nullopt;
  const std::string_view unit = text.substr(static_cast<std::size_t>(end - text.data()));
  if (unit.empty()) return value;
  const std::size_t power = std::string_view("kmg").find(unit[0]);
  const std::string_view rest = unit.substr(1);
  if (power == std::string_view::npos || !(rest.empty() || rest == "b" || rest == "ib")) {
    return std::nullopt;
  }
  const std::size_t shift = 10 * (power + 1);
  if (value > UINT64_MAX >> shift) return std::nullopt;
  return value << shift;
}

bool accepts(const setting& entry, const std::string& value) {
  const auto known = [&](const std::string& item) { return among(item, entry.choices); };
  switch (entry.type) {
    case setting_type::flag:
      return among(value, "0,1,true,false,on,off,yes,no");
    case setting_type::number: {
      const std::optional<std::uint64_t> number = parse_number(value);
      const std::string_view range = entry.choices;
      return number &&
             (range.empty() || (number >= parse_number(range.substr(0, range.find(' '))) &&
                                number <= parse_number(range.substr(range.rfind(' ') + 1))));
    }
    case setting_type::choice:
      return known(value);
    case setting_type::list: {
      const std::vector<std::string> items = split_at_commas(value);
      return !items.empty() && std::ranges::all_of(items, known);
    }
    case setting_type::text:
      break;
  }
  return true;
}

const setting* find_setting(std::string_view name) {
  const auto found = std::ranges::find(all_settings(), name, &setting::name);
  return found != all_settings().end() ? &*found : nullptr;
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i != row.size(); ++i) {
      const bool same = std::toupper(static_cast<unsigned char>(letter)) == to[i - 1];
      const std::size_t replaced = diagonal + (same ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string accepted_values(const setting& entry) {
  switch (entry.type) {
    case setting_type::flag:
      return "0 or 1";
    case setting_type::number:
      return entry.choices.empty() ? "a whole number" : std::string(entry.choices);
    case setting_type::choice:
      return "one of " + std::string(entry.choices);
    case setting_type::list:
      return "one or more of " + std::string(entry.choices);
    case setting_type::text:
      break;
  }
  return "text";
}

std::string checked_value(const setting& entry, std::string_view given) {
  std::string value = trimmed(given);
  if (value.empty()) value = entry.fallback;
  if (value.empty()) return value;
  if (entry.type != setting_type::text) {
    for (char& letter : value) letter = std::tolower(static_cast<unsigned char>(letter));
  }
  if (!accepts(entry, value)) {
    throw error(
        errc::invalid_argument, "settings", error::no_peer,
        std::string(entry.name) + " is '" + value + "'; set it to " + accepted_values(entry));
  }
  return value;
}

std::string setting_text(std::string_view name) {
  const setting* entry = find_setting(name);
  if (entry == nullptr) {
    throw error(errc::internal, "settings", error::no_peer,
                std::string(name) + " is not a setting");
  }
  const char* given = std::getenv(std::string(name).c_str());
  return checked_value(*entry, given != nullptr ? given : "");
}

std::vector<std::string> setting_list(std::string_view name) {
  return split_at_commas(setting_text(name));
}

std::optional<std::uint64_t> setting_number(std::string_view name) {
  return parse_number(setting_text(name));
}

bool setting_flag(std::string_view name) { return among(setting_text(name), "1,true,on,yes"); }

std::vector<std::string> check_settings() {
  std::vector<std::string> warnings;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::string_view text = *variable;
    if (!text.starts_with("ONWARD_")) continue;
    const std::string_view name = text.substr(0, text.find('='));
    if (find_setting(name) != nullptr) {
      setting_text(name);
      continue;
    }
    const auto distance = [&](const setting& entry) { return edit_distance(name, entry.name); };
    warnings.push_back(std::string(name) + " is not a setting, and has no effect; did you mean " +
                       std::string(std::ranges::min(all_settings(), {}, distance).name) + "?");
  }
  return warnings;
}

}  // namespace onward::detail
