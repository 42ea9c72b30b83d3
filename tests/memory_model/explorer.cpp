#include "explorer.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <unordered_set>

namespace onward::memory_model {
namespace {

/// For each location, an index into its history.
using view = std::array<char, location_count>;

void join(view& into, const view& other) {
  for (std::size_t i = 0; i < into.size(); ++i) into[i] = std::max(into[i], other[i]);
}

bool acquires(std::memory_order order) {
  return order != std::memory_order_relaxed && order != std::memory_order_release;
}
bool releases(std::memory_order order) {
  return order != std::memory_order_relaxed && order != std::memory_order_acquire;
}

struct written {
  char value = 0;
  view published{};  // What a reader that acquires it gets to see.
};

struct thread_state {
  view current{};
  view at_next_fence{};  // From relaxed loads.
  view at_last_fence{};  // For relaxed stores.
  std::string results;   // Of its accesses so far, from which it can be replayed.
};

struct machine {
  std::array<std::vector<written>, location_count> history;
  std::vector<thread_state> threads;
  view fenced{};  // Full fences are in one order, and each sees what the earlier ones saw.

  [[nodiscard]] int latest(int location) const {
    return static_cast<int>(history[location].size()) - 1;
  }

  void read(thread_state& t, const access& a, int index) const {
    const written& w = history[a.location][index];
    t.current[a.location] = static_cast<char>(index);
    join(acquires(a.order) ? t.current : t.at_next_fence, w.published);
  }
  /// `carried` keeps a release sequence going through a read-modify-write.
  void write(thread_state& t, const access& a, view carried = {}) {
    t.current[a.location] = static_cast<char>(latest(a.location) + 1);
    join(carried, releases(a.order) ? t.current : t.at_last_fence);
    history[a.location].push_back({static_cast<char>(a.value), carried});
  }
  void fence(thread_state& t) {
    join(t.current, t.at_next_fence);
    join(t.current, fenced);
    fenced = t.at_last_fence = t.current;
  }

  [[nodiscard]] std::string fingerprint() const {
    std::string bytes(fenced.begin(), fenced.end());
    const auto add = [&](const view& v) { bytes.append(v.begin(), v.end()); };
    for (const auto& values : history) {
      bytes += static_cast<char>(values.size());
      for (const written& w : values) {
        bytes += w.value;
        add(w.published);
      }
    }
    for (const thread_state& t : threads) {
      for (const view& v : {t.current, t.at_next_fence, t.at_last_fence}) add(v);
      bytes += static_cast<char>(t.results.size()) + t.results;
    }
    return bytes;
  }
};

/// Every state that one access of thread `who` can lead to.
std::vector<machine> successors(const machine& now, std::size_t who, const access& a) {
  using enum access::kind;
  const bool loads = a.what == load || a.what == await;
  const int latest = now.latest(a.location);
  std::vector<machine> all;
  for (int index = loads ? now.threads[who].current[a.location] : latest; index <= latest;
       ++index) {
    const written seen = now.history[a.location][index];
    if ((a.what == await && seen.value < a.value) || (a.what == lock && seen.value != 0)) continue;

    machine& next = all.emplace_back(now);
    thread_state& t = next.threads[who];
    const bool updates = a.what == exchange || a.what == fetch_or || a.what == lock;
    t.results += loads || updates ? seen.value : '\0';
    if (loads) {
      next.read(t, a, index);
    } else if (updates) {
      next.read(t, a, index);
      access change = a;
      if (a.what == fetch_or) change.value |= seen.value;
      next.write(t, change, seen.published);
    } else if (a.what == store || a.what == touch) {
      next.write(t, a);
    } else {
      next.fence(t);
      if (a.what != membarrier) continue;
      for (thread_state& other : next.threads) next.fence(other);
      next.fence(t);
    }
  }
  return all;
}

}  // namespace

verdict explore(const std::vector<std::function<thread()>>& threads) {
  std::vector<machine> open(1);
  open.front().history.fill({written{}});
  open.front().threads.resize(threads.size());
  std::unordered_set<std::string> visited;

  while (!open.empty()) {
    const machine now = std::move(open.back());
    open.pop_back();
    bool all_done = true;
    bool any_moved = false;
    for (std::size_t who = 0; who < threads.size(); ++who) {
      thread replayed = threads[who]();
      for (const char result : now.threads[who].results) replayed.resume(result);
      if (replayed.done()) continue;
      all_done = false;

      const access& a = replayed.next();
      const bool stale = now.threads[who].current[a.location] != now.latest(a.location);
      if (a.what == access::kind::touch && stale) return verdict::data_race;
      for (machine& next : successors(now, who, a)) {
        any_moved = true;
        if (visited.insert(next.fingerprint()).second) open.push_back(std::move(next));
      }
    }
    if (!all_done && !any_moved) return verdict::stuck;
  }
  return verdict::sound;
}

}  // namespace onward::memory_model
