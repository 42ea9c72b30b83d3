#pragma once

// The phrases that the screen, the findings and the page share.

#include <algorithm>
#include <array>
#include <map>
#include <string>
#include <vector>

#include <fmt/format.h>

#include "diagnosis/wording.hpp"
#include "profile/summary.hpp"

namespace onward::detail::profile {

inline std::string name_time(double seconds) {
  if (seconds == 0) return "0";
  if (seconds >= 100) return fmt::format("{:.0f} s", seconds);
  if (seconds >= 0.9995) return fmt::format("{:.3g} s", seconds);
  return seconds >= 0.0009995 ? fmt::format("{:.3g} ms", seconds * 1e3)
                              : fmt::format("{:.3g} us", seconds * 1e6);
}

inline std::string name_bytes(std::uint64_t bytes) {
  constexpr std::array units = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  auto value = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; value >= 1024; value /= 1024) ++unit;
  return fmt::format("{:.{}g} {}", value, value >= 999.5 ? 4 : 3, units.at(unit));
}

/// The least size that has this many bits.
inline std::uint64_t least_size(unsigned bits) noexcept {
  return bits == 0 ? 0 : std::uint64_t{1} << (bits - 1);
}

inline std::string name_share(double part, double whole) {
  return fmt::format("{:.0f}%", whole > 0 ? 100 * part / whole : 0);
}

/// The fewest keys that make up most of the sum, in order; but none far behind the first.
inline std::vector<int> leading(const std::map<int, double>& amounts, double share = 0.8) {
  std::vector<std::pair<int, double>> ordered(amounts.begin(), amounts.end());
  std::ranges::stable_sort(ordered, std::greater(), &std::pair<int, double>::second);
  double left = 0;
  for (const auto& [key, amount] : ordered) left += share * amount;
  std::vector<int> keys;
  for (const auto& [key, amount] : ordered) {
    if (!keys.empty() && (left <= 0 || amount < ordered.front().second / 4)) break;
    keys.push_back(key);
    left -= amount;
  }
  std::ranges::sort(keys);
  return keys;
}

/// Empty if the site hardly waits.
inline std::string name_late_ranks(const site_summary& site) {
  if (site.waiting < site.time / 100) return {};
  const std::vector<int> late = leading(site.waiting_for);
  const std::string text = late.empty() ? "" : diagnosis::name_ranks(late);
  return text.size() <= 13 ? text : diagnosis::counted(late.size(), "rank");
}

/// "MPI_Recv at ring.c:12 in exchange".
inline std::string name_site(const site_summary& site) {
  return site.where().empty() ? site.call : site.call + " at " + site.where();
}

inline constexpr std::string_view no_advice =
    "There is no advice: less than 2% of the time can be put down to any one cause.";

/// The sentences that head the screen and the page.
std::vector<std::string> overview_of(const summary& job);

/// One screen.
std::string as_text(const summary& job);
std::string as_json(const summary& job);
/// A page that needs no other file and runs no script.
std::string as_page(const summary& job);

}  // namespace onward::detail::profile
