#include "check/accesses.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace onward::detail::check {

std::string name_access(const claim& access) {
  constexpr const char* verbs[] = {"reads", "writes", "fetches", "updates"};
  return fmt::format("{} bytes {} to {} at rank {}", verbs[static_cast<unsigned>(access.mode) % 4],
                     access.bytes.begin, access.bytes.end - 1, access.owner_of_bytes);
}

void access_matcher::compare(const by_origin& concurrent) {
  if (concurrent.size() < 2) return;
  claim_set all;
  for (const auto& [origin, accesses] : concurrent) {
    // Each rank has compared its own, and knows which of them a flush separates.
    for (const claim& access : accesses) {
      const claim_set::entry* other = all.conflict(access);
      if (other == nullptr) continue;
      const auto rival = static_cast<int>(other->holder);
      out_.report({mistake::conflict,
                   {{rival, names_.site_of(rival, other->at), name_access(*other)},
                    {origin, names_.site_of(origin, access.at), name_access(access)}}});
    }
    for (const claim& access : accesses) all.add(access, origin);
  }
}

void access_matcher::take(exposure opened) {
  ++held_;
  targets_[opened.space].exposures.push_back(std::move(opened.origins));
  close_exposures(opened.space);
}

void access_matcher::take(int origin, access_end ended) {
  held_ += 1 + ended.accesses.size();
  targets_[ended.space].ended.emplace(origin, std::move(ended.accesses));
  close_exposures(ended.space);
}

void access_matcher::close_exposures(std::uint64_t space) {
  target& at = targets_[space];
  const auto has_ended = [&](int origin) { return at.ended.contains(origin); };
  while (!at.exposures.empty() && std::ranges::all_of(at.exposures.front(), has_ended)) {
    by_origin concurrent;
    for (const int origin : at.exposures.front()) {
      concurrent[origin] = std::move(at.ended.extract(at.ended.lower_bound(origin)).mapped());
      held_ -= 1 + concurrent[origin].size();
    }
    compare(concurrent);
    at.exposures.pop_front();
    --held_;
  }
  if (at.exposures.empty() && at.ended.empty()) targets_.erase(space);
}

}  // namespace onward::detail::check
