#include "check/collectives.hpp"

#include <array>
#include <optional>

#include <fmt/format.h>

namespace onward::detail::check {
namespace {

std::size_t weight_of(const collective_start& view) noexcept {
  return 1 + (view.gives.size() + view.takes.size() + view.accesses.size()) / 4;
}

const signature* part_for(const std::map<int, signature>& parts, int peer) {
  auto found = parts.find(peer);
  if (found == parts.end()) found = parts.find(everyone);
  return found != parts.end() ? &found->second : nullptr;
}

}  // namespace

witness collective_matcher::side(const view& of, std::string detail) const {
  return {of.first, names_.site_of(of.first, of.second.when.at), std::move(detail)};
}

void collective_matcher::start(int rank, collective_start started) {
  const std::uint64_t context = started.context;
  if (derailed_.contains(context)) return;
  const auto entry = gathering_.try_emplace({context, started.sequence}).first;
  if (!entry->second) entry->second = std::make_shared<gathering>();
  gathering& all = *entry->second;
  open_[{rank, started.when.operation}] = entry->second;
  all.kind = dependency::kind_t::collective;
  all.starts.push_back(replay_.start(rank, started.when));
  held_ += weight_of(started);

  const view& own = *all.views.emplace(rank, std::move(started)).first;
  // Now, and not when all have come: the others may be stuck because of it.
  const view& earliest = *all.views.find(all.starts.front().rank);
  if (!(earliest.first < rank ? compare_terms(earliest, own) : compare_terms(own, earliest))) {
    return derail(context);
  }
  if (all.views.size() < own.second.size) return;

  compare_data(all);
  access_matcher::by_origin concurrent;
  for (const auto& [origin, each] : all.views) {
    if (!each.accesses.empty()) concurrent[origin] = each.accesses;
  }
  accesses_.compare(concurrent);
  close(all);
  gathering_.erase(entry);
}

void collective_matcher::close(gathering& all) {
  for (const view& each : all.views) held_ -= weight_of(each.second);
  all.views.clear();
  all.known = true;
}

void collective_matcher::complete(int rank, const completion& end) {
  if (const auto found = open_.extract({rank, end.when.operation})) {
    replay_.wait(rank, end, found.mapped());
  }
}

void collective_matcher::derail(std::uint64_t context) {
  derailed_.insert(context);
  auto next = gathering_.lower_bound({context, 0});
  for (; next != gathering_.end() && next->first.first == context; next = gathering_.erase(next)) {
    next->second->starts.clear();
    close(*next->second);
  }
}

bool collective_matcher::compare_terms(const view& first, const view& second) {
  const collective_start& a = first.second;
  const collective_start& b = second.second;
  const auto report = [&](mistake what, std::string of_first, std::string of_second) {
    out_.report({what, {side(first, std::move(of_first)), side(second, std::move(of_second))}});
  };
  if (names_.site_of(first.first, a.when.at).call != names_.site_of(second.first, b.when.at).call) {
    report(mistake::different_collectives, {}, {});
    return false;
  }
  if (a.root != b.root && a.root != a.no_root && b.root != b.no_root) {
    report(mistake::different_roots, fmt::format("with rank {} as the root", a.root),
           fmt::format("with rank {} as the root", b.root));
    return false;
  }
  if (a.terms != b.terms && !a.terms.empty() && !b.terms.empty()) {
    report(mistake::different_terms, "with " + a.terms, "with " + b.terms);
  }
  return true;
}

/// Where both sides treat everyone alike, one rank of each side stands for all of them.
void collective_matcher::compare_data(const gathering& all) {
  std::array<const view*, 3> even_givers{};
  std::array<const view*, 3> even_takers{};
  for (const view& each : all.views) {
    if (each.second.gives.contains(everyone)) even_givers.at(each.second.side) = &each;
    if (each.second.takes.contains(everyone)) even_takers.at(each.second.side) = &each;
  }
  for (const view& each : all.views) {
    const std::size_t facing = (3 - each.second.side) % 3;  // 0 faces itself, and 1 faces 2.
    const auto partner = [&](int peer, const std::array<const view*, 3>& even) -> const view* {
      if (peer == everyone) return even.at(facing);
      const auto found = all.views.find(peer);
      return found != all.views.end() ? &*found : nullptr;
    };
    for (const auto& [peer, data] : each.second.gives) {
      if (const view* taker = partner(peer, even_takers)) compare_data(each, *taker);
    }
    for (const auto& [peer, data] : each.second.takes) {
      if (const view* giver = partner(peer, even_givers)) compare_data(*giver, each);
    }
  }
}

void collective_matcher::compare_data(const view& giver, const view& taker) {
  const signature* given = part_for(giver.second.gives, taker.first);
  const signature* taken = part_for(taker.second.takes, giver.first);
  if (given == nullptr || taken == nullptr) return;
  if (given->bytes == taken->bytes && agree(names_.pattern_of(giver.first, *given),
                                            names_.pattern_of(taker.first, *taken), given->bytes)) {
    return;
  }
  out_.report({mistake::collective_types,
               {side(giver, "gives " + names_.name(giver.first, *given)),
                side(taker, "takes " + names_.name(taker.first, *taken))}});
}

void collective_matcher::conclude() {
  while (!gathering_.empty()) {
    const auto& [key, all] = *gathering_.begin();
    const view& first = *all->views.begin();
    out_.report({mistake::missing_collective,
                 {side(first, fmt::format("which {} of its {} ranks call", all->views.size(),
                                          first.second.size))}});
    derail(key.first);
  }
}

}  // namespace onward::detail::check
