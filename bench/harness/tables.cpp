#include "tables.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "text.hpp"

namespace onward::bench {
namespace {

using line = std::vector<std::string>;

/// Smaller changes than this happen between two runs of one build.
constexpr double noticeable_change = 1.05;

line describe_row(const row& r) {
  return {r.where.name, size_label(r.where), r.where.transport, std::to_string(r.where.ranks),
          to_text(r.state)};
}

/// Three significant digits, and no exponent.
std::string figure_text(double value) {
  const int decimals = value > 0 ? 2 - static_cast<int>(std::floor(std::log10(value))) : 0;
  return fmt::format("{:.{}f}", value, std::clamp(decimals, 0, 4));
}

/// A unit in which a figure of this magnitude is easy to read.
struct display_unit {
  display_unit(const std::string& unit, double figure)
      : name(unit == "us" && figure >= 5000 ? "ms" : unit), scale(name == unit ? 1 : 1e-3) {}

  [[nodiscard]] std::string text(const cell* c) const {
    if (c == nullptr || c->source == nullptr) return "";
    if (c->source->outcome != outcome::measured) return to_text(c->source->outcome);
    return c->count > 0 ? figure_text(c->median * scale) : "-";
  }

  std::string name;
  double scale;
};

std::string rate_text(const row& r, const cell& c) {
  if (c.median == 0 || (r.where.name != "stream" && r.where.name != "ping-pong")) return "";
  const auto bytes = static_cast<double>(r.where.size);
  if (bytes >= 1024) return figure_text(bytes / c.median / 1e3) + " GB/s";
  return r.where.name == "stream" ? figure_text(1 / c.median) + " M/s" : "";
}

/// One note for each distinct failure of a library.
std::vector<std::string> failure_notes(const results& run) {
  std::vector<std::pair<const measurement*, int>> distinct;
  for (const measurement& m : run.measurements) {
    if (m.outcome == outcome::measured || m.outcome == outcome::unsupported) continue;
    const auto same = std::ranges::find_if(distinct, [&](const auto& seen) {
      return seen.first->library == m.library && seen.first->detail == m.detail;
    });
    if (same != distinct.end()) {
      ++same->second;
    } else {
      distinct.emplace_back(&m, 0);
    }
  }
  std::vector<std::string> notes;
  notes.reserve(distinct.size());
  for (const auto& [m, others] : distinct) {
    notes.push_back(fmt::format(
        "{}, {}:{} on {}{}: {}: {}", m->library, m->where.name, m->where.size, m->where.transport,
        others > 0 ? fmt::format(" and {} more", others) : "", to_text(m->outcome), m->detail));
  }
  return notes;
}

std::size_t display_width(const std::string& text) {
  return std::ranges::count_if(text, [](char c) { return (c & 0xc0) != 0x80; });
}

std::string csv_text(std::string text) {
  // A spreadsheet would take these for the start of a formula.
  if (text.find_first_of("=+-@\t\r") == 0) text.insert(0, "'");
  if (text.find_first_of(",\"\r\n") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

std::pair<double, double> range_of_rounds(const cell& c) {
  std::pair range{c.median, c.median};
  for (const auto& [round, median] : c.round_medians) {
    range = {std::min(range.first, median), std::max(range.second, median)};
  }
  return range;
}

/// A change counts only if every round of one run beats every round of the other.
const char* verdict(const cell& before, const cell& after) {
  if (before.round_medians.size() < 2 || after.round_medians.size() < 2) return "";
  const auto [old_least, old_greatest] = range_of_rounds(before);
  const auto [new_least, new_greatest] = range_of_rounds(after);
  if (new_greatest < old_least && after.median * noticeable_change < before.median) return "better";
  if (new_least > old_greatest && after.median > before.median * noticeable_change) return "worse";
  return "";
}

}  // namespace

table result_table(const results& run, const std::vector<row>& rows) {
  table t{{{"case", "size", "transport", "ranks", "cores", "unit"}}, 6, failure_notes(run)};
  for (const library_info& l : run.libraries) t.lines[0].push_back(l.name);
  t.lines[0].insert(t.lines[0].end(), {"ratio", "by round", "rate"});
  for (const row& r : rows) {
    const auto lead = std::ranges::find_if(r.cells, [](const cell& c) { return c.count > 0; });
    const display_unit unit(r.unit, lead != r.cells.end() ? lead->median : 0);
    line& l = t.lines.emplace_back(describe_row(r));
    l.push_back(unit.name);
    for (const cell& c : r.cells) l.push_back(unit.text(&c));
    const auto& q = r.against_best;
    l.push_back(q ? fmt::format("{:.2f}", q->value) : "");
    l.push_back(q ? fmt::format("{:.2f}-{:.2f}", q->least, q->greatest) : "");
    l.push_back(rate_text(r, r.cells[0]));
  }
  if (std::ranges::any_of(rows, [](const row& r) { return r.against_best.has_value(); })) {
    t.notes.insert(t.notes.begin(), "ratio: Onward's figure over the best peer's. Less is better.");
  }
  // Drop the columns of figures that have nothing in them.
  for (std::size_t column = t.lines[0].size(); column-- > t.text_columns;) {
    const auto empty = [&](const line& l) { return l[column].empty(); };
    if (!std::all_of(t.lines.begin() + 1, t.lines.end(), empty)) continue;
    for (line& l : t.lines) l.erase(l.begin() + static_cast<std::ptrdiff_t>(column));
  }
  return t;
}

table change_table(const results& before, const results& after) {
  struct pairing {
    const row* about;
    std::string library;
    const cell* sides[2] = {};
  };
  const results* runs[] = {&before, &after};
  const std::vector<row> rows[] = {summarise(before), summarise(after)};
  std::vector<pairing> pairs;
  std::map<std::tuple<point, core_state, role>, std::size_t> places;
  for (const int side : {0, 1}) {
    for (const row& r : rows[side]) {
      for (std::size_t l = 0; l < r.cells.size(); ++l) {
        const library_info& library = runs[side]->libraries[l];
        if (library.role == role::peer || r.cells[l].source == nullptr) continue;
        const auto [place, added] =
            places.try_emplace({r.where, r.state, library.role}, pairs.size());
        if (added) pairs.push_back({&r, library.name});
        pairs[place->second].sides[side] = &r.cells[l];
      }
    }
  }

  table t{{{"case", "size", "transport", "ranks", "cores", "library", "unit", "before", "after",
            "after/before", ""}},
          7,
          {}};
  for (const auto& [about, library, sides] : pairs) {
    const display_unit unit(about->unit, sides[sides[0] == nullptr ? 1 : 0]->median);
    line& l = t.lines.emplace_back(describe_row(*about));
    l.insert(l.end(), {library, unit.name, unit.text(sides[0]), unit.text(sides[1])});
    if (sides[0] == nullptr || sides[1] == nullptr) continue;
    if (sides[0]->median == 0 || sides[1]->count == 0) continue;
    l.push_back(fmt::format("{:.2f}", sides[1]->median / sides[0]->median));
    l.emplace_back(verdict(*sides[0], *sides[1]));
  }
  for (const auto& [key, old_value] : before.machine) {
    if (key == "date" || key == "load") continue;
    for (const auto& [other_key, new_value] : after.machine) {
      if (other_key != key || new_value == old_value) continue;
      t.notes.push_back(
          fmt::format("The runs differ in {}: {}, then {}", key, old_value, new_value));
    }
  }
  return t;
}

std::string to_text(const table& t) {
  std::vector<std::size_t> widths(t.lines[0].size());
  for (const line& l : t.lines) {
    for (std::size_t i = 0; i < l.size(); ++i) widths[i] = std::max(widths[i], display_width(l[i]));
  }
  std::string text;
  for (const line& l : t.lines) {
    for (std::size_t i = 0; i < l.size(); ++i) {
      const std::string padding(widths[i] - display_width(l[i]), ' ');
      text += printable(i < t.text_columns ? l[i] + padding : padding + l[i]) + "  ";
    }
    text.erase(text.find_last_not_of(' ') + 1).push_back('\n');
  }
  if (!t.notes.empty()) text += '\n';
  for (const std::string& note : t.notes) text += printable(note) + '\n';
  return text;
}

std::string to_csv(const results& run, const std::vector<row>& rows) {
  std::string text =
      "case,size,transport,ranks,cores,library,outcome,unit,samples,median,lower_quartile,"
      "upper_quartile,best_peer,ratio,least_ratio,greatest_ratio\n";
  for (const row& r : rows) {
    for (std::size_t l = 0; l < r.cells.size(); ++l) {
      const cell& c = r.cells[l];
      if (c.source == nullptr) continue;
      text += fmt::format("{},{},{},{},{},{},{},{},{},", csv_text(r.where.name), r.where.size,
                          csv_text(r.where.transport), r.where.ranks, to_text(r.state),
                          csv_text(run.libraries[l].name), to_text(c.source->outcome),
                          csv_text(r.unit), c.count);
      text += c.count == 0 ? ",,,"
                           : fmt::format("{:.6g},{:.6g},{:.6g},", c.median, c.lower_quartile,
                                         c.upper_quartile);
      const auto& q = r.against_best;
      text +=
          !q || run.libraries[l].role != role::subject
              ? ",,,\n"
              : fmt::format("{},{:.4g},{:.4g},{:.4g}\n", csv_text(run.libraries[r.best_peer].name),
                            q->value, q->least, q->greatest);
    }
  }
  return text;
}

}  // namespace onward::bench
