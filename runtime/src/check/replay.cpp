#include "check/replay.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

namespace onward::detail::check {

void replay::wait(int rank, const completion& end, std::shared_ptr<dependency> needs) {
  if (end.how == outcome::unawaited || end.how == outcome::withdrawn) return;
  lanes_[rank].waits.push_back({end.when, end.how == outcome::awaited, std::move(needs)});
  ++held_;
}

void replay::advance(bool to_the_end) {
  // A send may wait long for its receive. Taking it as buffered can only hide a mistake.
  constexpr std::size_t most_held = 1U << 18U;
  ++round_;
  for (int rank = 0; rank != std::ssize(lanes_); ++rank) {
    if (!lanes_[rank].waits.empty()) chase(rank, to_the_end || held_ > most_held);
  }
}

const milestone* replay::first_unreached(dependency& needs) const {
  for (; needs.reached < needs.starts.size(); ++needs.reached) {
    const milestone& next = needs.starts[needs.reached];
    if (lanes_[next.rank].passed < next.position) return &next;
  }
  return nullptr;
}

void replay::pass(int rank) {
  lanes_[rank].waits.pop_front();
  ++lanes_[rank].passed;
  --held_;
}

/// Each entry of `path` is a start that the rank of the entry before it waits for.
void replay::chase(int rank, bool force) {
  std::vector<milestone> path{start(rank, {})};
  const auto retreat_to = [&](std::size_t length) {
    for (; path.size() > length; path.pop_back()) lanes_[path.back().rank].on_path = false;
  };
  while (!path.empty()) {
    const milestone goal = path.back();
    lane& current = lanes_[goal.rank];
    current.on_path = true;
    if (current.passed >= goal.position) {
      retreat_to(path.size() - 1);
      continue;
    }
    dependency& needs = *current.waits.front().needs;
    if (!force && (!needs.known || current.stalled_in == round_)) {
      for (const milestone& each : path) lanes_[each.rank].stalled_in = round_;
      return retreat_to(0);
    }
    const milestone* next = first_unreached(needs);
    if (next == nullptr) {
      pass(goal.rank);
    } else if (!lanes_[next->rank].on_path) {
      path.push_back(*next);
    } else {
      const auto first = std::ranges::find(path, next->rank, &milestone::rank);
      std::vector<milestone> cycle(first + 1, path.end());
      cycle.push_back(*next);
      retreat_to(first - path.begin() + 1);
      break_cycle(cycle);
    }
  }
}

/// The rank of each milestone waits for the next, and the last one's for the first.
void replay::break_cycle(std::span<const milestone> cycle) {
  const auto wait_at = [&](const milestone& m) -> const pending_wait& {
    return lanes_[m.rank].waits.front();
  };
  const milestone& yielding = *std::ranges::min_element(
      cycle, {}, [&](const milestone& m) { return wait_at(m).needs->kind; });
  const dependency::kind_t kind = wait_at(yielding).needs->kind;
  // Another thread might have reached the start while this one waited.
  const bool certain = std::ranges::all_of(cycle, [&](const milestone& m) {
    const pending_wait& stuck = wait_at(m);
    return stuck.certain && !stuck.needs->unclear && stuck.when.thread == m.when.thread;
  });

  if (certain && kind != dependency::kind_t::inherent) {
    const bool send = kind == dependency::kind_t::standard_send;
    finding found{send ? mistake::needs_buffering : mistake::needs_early_return, {}};
    std::set<std::string> shown;
    for (std::size_t i = 0; i != cycle.size(); ++i) {
      const std::size_t index = (&yielding - cycle.data() + i) % cycle.size();
      const milestone& next = cycle[(index + 1) % cycle.size()];
      const site& at = names_.site_of(cycle[index].rank, wait_at(cycle[index]).when.at);
      const site& needed = names_.site_of(next.rank, next.when.at);
      // A long ring has the same few lines again and again.
      if (!shown.insert(at.place).second && i >= 2) continue;
      found.sides.push_back({cycle[index].rank, at,
                             fmt::format("would wait for rank {} to reach {} at {}", next.rank,
                                         needed.call, needed.place)});
    }
    out_.report(found);
  }
  pass(yielding.rank);
}

}  // namespace onward::detail::check
