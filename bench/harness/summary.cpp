#include "summary.hpp"

#include <algorithm>

namespace onward::bench {
namespace {

constexpr std::size_t enough_samples = 3;

double quantile(std::vector<double> values, double fraction) {
  std::ranges::sort(values);
  const double place = fraction * static_cast<double>(values.size() - 1);
  const auto below = static_cast<std::size_t>(place);
  const std::size_t above = std::min(below + 1, values.size() - 1);
  return values[below] + (place - static_cast<double>(below)) * (values[above] - values[below]);
}

core_state state_of(const sample& s, double far_above) {
  if (s.line_before == 0 || s.line_after == 0) return core_state::unknown;
  const bool far = s.line_before > far_above;
  if (far != (s.line_after > far_above)) return core_state::mixed;
  return far ? core_state::far : core_state::near;
}

bool works(const measurement* m) {
  return m != nullptr && m->outcome == outcome::measured && !m->samples.empty();
}

cell make_cell(const measurement* m, core_state state, double far_above) {
  cell c;
  c.source = m;
  if (!works(m)) return c;
  const bool all = state == core_state::unknown || state == core_state::mixed;
  std::vector<double> values;
  std::map<int, std::vector<double>> rounds;
  for (const sample& s : m->samples) {
    if (!all && state_of(s, far_above) != state) continue;
    values.push_back(s.value);
    rounds[s.round].push_back(s.value);
  }
  if (values.size() < std::min(enough_samples, m->samples.size())) return c;
  c.count = values.size();
  c.median = quantile(values, 0.5);
  c.lower_quartile = quantile(values, 0.25);
  c.upper_quartile = quantile(values, 0.75);
  for (const auto& [round, of_round] : rounds) c.round_medians[round] = quantile(of_round, 0.5);
  return c;
}

ratio divide(const cell& top, const cell& bottom) {
  const double value = top.median / bottom.median;
  ratio r{value, value, value};
  for (const auto& [round, median] : top.round_medians) {
    const auto other = bottom.round_medians.find(round);
    if (other == bottom.round_medians.end() || other->second == 0) continue;
    r.least = std::min(r.least, median / other->second);
    r.greatest = std::max(r.greatest, median / other->second);
  }
  return r;
}

/// The measurements of one point, in the order of the libraries.
struct point_sources {
  const measurement* first;
  std::vector<const measurement*> by_library;
};

/// Adds a row if Onward has a figure in this state, or nobody lacks one. Returns the latter.
bool add_row(std::vector<row>& rows, const results& run, const point_sources& sources,
             core_state state) {
  row r{sources.first->where, sources.first->unit, state, {}};
  std::optional<std::size_t> subject;
  std::optional<std::size_t> best;
  bool complete = true;
  for (std::size_t l = 0; l < run.libraries.size(); ++l) {
    const cell& c = r.cells.emplace_back(make_cell(sources.by_library[l], state, run.far_above));
    const role who = run.libraries[l].role;
    if (c.count == 0) {
      complete = complete && (who == role::floor || !works(c.source));
    } else if (who == role::subject) {
      subject = l;
    } else if (who == role::peer && (!best || c.median < r.cells[*best].median)) {
      best = l;
    }
  }
  if (complete && subject && best && r.cells[*best].median > 0) {
    r.against_best = divide(r.cells[*subject], r.cells[*best]);
    r.best_peer = *best;
  }
  if (complete || subject) rows.push_back(std::move(r));
  return complete;
}

bool has_states(const results& run, const point_sources& sources) {
  const case_info* info = find_case(sources.first->where.name);
  if (info != nullptr && info->when != schedule::sampled) return false;
  for (std::size_t l = 0; l < run.libraries.size(); ++l) {
    const measurement* m = sources.by_library[l];
    if (run.libraries[l].role == role::floor || !works(m)) continue;
    if (state_of(m->samples[0], run.far_above) != core_state::unknown) return true;
  }
  return false;
}

}  // namespace

const char* to_text(core_state value) {
  constexpr const char* names[] = {"", "near", "far", "mixed"};
  return names[static_cast<int>(value)];
}

std::vector<row> summarise(const results& run) {
  std::vector<point_sources> points;
  std::map<point, std::size_t> places;
  for (const measurement& m : run.measurements) {
    if (m.outcome == outcome::measured && m.samples.empty()) continue;  // The run was cut short.
    const auto [place, added] = places.try_emplace(m.where, points.size());
    if (added) points.push_back({&m, std::vector<const measurement*>(run.libraries.size())});
    const auto library = std::ranges::find(run.libraries, m.library, &library_info::name);
    points[place->second].by_library.at(library - run.libraries.begin()) = &m;
  }

  std::vector<row> rows;
  for (const point_sources& sources : points) {
    if (!has_states(run, sources)) {
      add_row(rows, run, sources, core_state::unknown);
      continue;
    }
    const bool near = add_row(rows, run, sources, core_state::near);
    const bool far = add_row(rows, run, sources, core_state::far);
    if (!near && !far) add_row(rows, run, sources, core_state::mixed);
  }
  return rows;
}

}  // namespace onward::bench
