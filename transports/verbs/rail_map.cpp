#include "rail_map.hpp"

#include <algorithm>
#include <tuple>

#include <fmt/format.h>

#include "library.hpp"

namespace onward::detail::verbs {

std::string address_key(std::size_t nth) { return fmt::format("verbs{}", nth); }

void rail_map::add(address own, const std::string& name) {
  if (own_.empty()) first_name_ = name;
  own.port.name_hash = static_cast<std::uint32_t>(std::hash<std::string>()(name));
  own_.push_back(std::move(own));
}

void rail_map::publish(std::size_t nearest) {
  for (std::size_t nth = 0; nth < own_.size(); ++nth) {
    own_[nth].port.rails = static_cast<std::uint8_t>(own_.size());
    own_[nth].port.nearest_rail = static_cast<std::uint8_t>(nearest);
    peers_.publish(address_key(nth), own_[nth].encode());
  }
}

std::vector<address> rail_map::addresses_of(int peer) const {
  if (peer == peers_.job().rank) return own_;
  std::vector<address> all;
  while (all.empty() || all.size() < all.front().port.rails) {
    std::optional next = address::decode(peers_.address_of(peer_id{peer}, address_key(all.size())));
    if (!next) throw unusable(fmt::format("rank {} has no usable RDMA port", peer));
    all.push_back(std::move(*next));
  }
  return all;
}

/// Rails need not reach each other, and only a subnet or a name can show which do. Ties go by the
/// order of the side that leads.
std::vector<leg> rail_map::pair_with(const std::vector<address>& theirs, bool leads) const {
  std::vector<leg> candidates;
  for (std::size_t i = 0; i < own_.size(); ++i) {
    for (std::size_t j = 0; j < theirs.size(); ++j) {
      const std::optional<path> route = choose_path(own_[i], theirs[j], leads);
      if (route && can_talk(own_[i].port.partition, theirs[j].port.partition)) {
        candidates.push_back({i, j, theirs[j], *route});
      }
    }
  }
  const auto place = [leads](const leg& each) {
    return leads ? std::pair(each.own, each.theirs) : std::pair(each.theirs, each.own);
  };
  std::ranges::sort(candidates, {}, [&](const leg& each) {
    return std::tuple(-common_network_bytes(each.route),
                      own_[each.own].port.name_hash != each.remote.port.name_hash, place(each));
  });
  std::vector<leg> legs;
  for (leg& each : candidates) {
    const auto clashes = [&](const leg& taken) {
      return taken.own == each.own || taken.theirs == each.theirs;
    };
    if (std::ranges::none_of(legs, clashes)) legs.push_back(std::move(each));
  }
  std::ranges::sort(legs, {}, place);
  return legs;
}

std::string rail_map::explain_no_path(int peer, const address& remote) const {
  const address& local = own_.front();
  if (!choose_path(local, remote, true)) {
    return fmt::format(
        "no address of {} ({}) can reach one of rank {} ({}); set ONWARD_VERBS_DEVICE and "
        "ONWARD_VERBS_GID on each host",
        first_name_, describe(local), peer, describe(remote));
  }
  return fmt::format(
      "{} has the partition key {:#06x}, and rank {} has {:#06x}; set ONWARD_VERBS_PKEY to a "
      "partition of which both are members, and one a full member",
      first_name_, local.port.partition, peer, remote.port.partition);
}

const std::vector<leg>& rail_map::legs_to(int peer) {
  if (const auto known = legs_.find(peer); known != legs_.end()) return known->second;
  const int rank = peers_.job().rank;
  const std::vector<address> theirs = addresses_of(peer);
  std::vector<leg> legs = pair_with(theirs, rank < peer);
  if (legs.empty()) throw unusable(explain_no_path(peer, theirs.front()));

  // Both ends must be on one rail, so each gets the nearest for half of its peers.
  const bool ours = ((rank + peer) % 2 != 0) == (rank < peer);
  const auto preferred =
      ours ? std::ranges::find(legs, own_.front().port.nearest_rail, &leg::own)
           : std::ranges::find(legs, theirs.front().port.nearest_rail, &leg::theirs);
  if (preferred != legs.end()) std::rotate(legs.begin(), preferred, preferred + 1);
  return legs_[peer] = std::move(legs);
}

const leg* rail_map::find(int peer, std::size_t leg::*side, std::size_t nth) {
  const std::vector<leg>& legs = legs_to(peer);
  const auto found = std::ranges::find(legs, nth, side);
  return found != legs.end() ? &*found : nullptr;
}

}  // namespace onward::detail::verbs
