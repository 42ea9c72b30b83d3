// New communicators. Each takes its context from its first member, so the ranks need not search for
// one that all of them have free.

#include <algorithm>

#include <onward/recovery.hpp>

#include "collectives/algorithms.hpp"
#include "collectives/between_groups.hpp"
#include "collectives/checks.hpp"
#include "support/hash.hpp"

namespace onward {
namespace detail {
namespace {

process_group group_of(const communicator& parent, std::vector<int> ranks) {
  for (int& member : ranks) member = parent.members()[member];
  return process_group(std::move(ranks));
}

routine duplicate_body(communicator comm, collective_kind kind, context_owner owner,
                       communicator& result) {
  routine& self = co_await this_routine{};
  const collective_terms terms{kind};
  collective call(comm, self, terms);
  if (!call.ready()) co_await call.prepare();

  std::uint64_t context = comm.rank() == 0 ? table_of(comm).new_context(comm.group(), owner) : 0;
  const mutable_buffer bytes{&context, sizeof context};
  co_await broadcast_by_messages(comm, call, bytes, 0);
  if (call.spoiled()) co_return;
  result = table_of(comm).make(context, comm.group());
  state_for_collectives(result, call.hosts());
  if (owner != context_owner::application) revoke_with(result, comm);
}

struct split_entry {
  std::uint64_t context;
  int colour;
  int key;
};

routine split_body(communicator comm, int colour, int key, communicator& result) {
  routine& self = co_await this_routine{};
  const collective_terms terms{collective_kind::split};
  collective call(comm, self, terms);
  if (!call.ready()) co_await call.prepare();

  std::vector<split_entry> entries(comm.size());
  entries[comm.rank()] = {table_of(comm).new_context(comm.group()), colour, key};
  const blocks<mutable_buffer> all({entries.data(), entries.size() * sizeof(split_entry)},
                                   comm.size());
  co_await allgather_by_messages(comm, call, all);
  if (call.spoiled() || colour < 0) {
    result = {};
    co_return;
  }
  std::vector<int> ranks;
  for (int rank = 0; rank < comm.size(); ++rank) {
    if (entries[rank].colour == colour) ranks.push_back(rank);
  }
  std::sort(ranks.begin(), ranks.end(), [&](int a, int b) {
    return std::pair(entries[a].key, a) < std::pair(entries[b].key, b);
  });
  const std::uint64_t context = entries[ranks.front()].context;
  result = table_of(comm).make(context, group_of(comm, std::move(ranks)));
}

routine subset_body(communicator comm, std::vector<int> ranks, communicator& result) {
  routine& self = co_await this_routine{};
  const collective_terms terms{collective_kind::subset};
  collective call(comm, self, terms);
  if (!call.ready()) co_await call.prepare();

  const auto found = std::find(ranks.begin(), ranks.end(), comm.rank());
  if (found == ranks.end()) {
    result = {};
    co_return;
  }
  const auto position = static_cast<int>(found - ranks.begin());
  tree_links tree;
  link_tree(tree, tree_shape::binomial, static_cast<int>(ranks.size()), 0, position,
            [&](int at) { return ranks[at]; });
  std::uint64_t context = position == 0 ? table_of(comm).new_context(comm.group()) : 0;
  const mutable_buffer bytes{&context, sizeof context};
  co_await broadcast_down(comm, call, tree, bytes);
  if (!call.spoiled()) result = table_of(comm).make(context, group_of(comm, std::move(ranks)));
}

/// The members meet on a communicator whose context each works out from what they share. So neither
/// the other ranks of `comm` nor their failures have any part in it.
routine subset_among_members_body(communicator comm, std::vector<int> ranks, int tag,
                                  communicator& result) {
  constexpr auto kind = collective_kind::subset_among_members;
  const routine& self = co_await this_routine{};
  const communicator_state& parent = state_of(comm);
  if (parent.broken == errc::revoked) throw parent.breakage(name_of(kind));
  if (std::ranges::find(ranks, comm.rank()) == ranks.end()) {
    result = {};
    co_return;
  }
  std::uint64_t hash =
      mix(mix(parent.context, tag), parent.table->peers().name_of(peer_at(comm, 0)).job);
  for (const int rank : ranks) hash = mix(hash, rank);
  const communicator meeting = parent.table->make(drawn_context(context_owner::application, hash),
                                                  group_of(comm, std::move(ranks)));
  state_of(meeting).revoked_with = parent.context;
  co_await named(self.site(), duplicate_body(meeting, kind, context_owner::application, result));
}

void check_subset(collective_kind kind, const communicator& comm, std::vector<int> ranks) {
  for (const int rank : ranks) check_rank(kind, comm, rank, "rank");
  std::sort(ranks.begin(), ranks.end());
  const auto twice = std::adjacent_find(ranks.begin(), ranks.end());
  if (twice != ranks.end()) reject(kind, "rank " + std::to_string(*twice) + " is listed twice");
}

}  // namespace

routine duplicate_for(context_owner owner, const communicator& comm, communicator& result,
                      call_site site) {
  check_one_group(collective_kind::duplicate, comm);
  return named(site, duplicate_body(comm, collective_kind::duplicate, owner, result));
}

const communicator& second_order_of(const communicator& comm) {
  communicator_state& whole = state_of(comm);
  communicator_table& table = *whole.table;
  if (!table.peers().job().second_order) return comm;
  const engine::guard hold(*whole.owner);
  if (whole.second_order) return whole.second_order;
  if (table.spans_jobs(whole.everyone)) return comm;
  whole.second_order = table.make(whole.context | second_order_bit, whole.group, whole.remote);
  state_for_collectives(whole.second_order, state_for_collectives(comm).hosts);
  revoke_with(whole.second_order, comm);
  return whole.second_order;
}

void end_opening(const communicator& own) {
  const engine::guard hold(engine_of(own));
  state_of(own).revoked_with.reset();
}

}  // namespace detail

routine duplicate(const communicator& comm, communicator& result, call_site site) {
  if (comm.is_inter())
    return detail::between_groups::split(comm, detail::collective_kind::duplicate, 0, 0, result,
                                         site);
  return detail::duplicate_for(detail::context_owner::application, comm, result, site);
}

routine split(const communicator& comm, int colour, int key, communicator& result, call_site site) {
  if (comm.is_inter())
    return detail::between_groups::split(comm, detail::collective_kind::split, colour, key, result,
                                         site);
  return detail::named(site, detail::split_body(comm, colour, key, result));
}

routine split_by_host(const communicator& comm, int key, communicator& result, call_site site) {
  check_one_group(detail::collective_kind::split, comm);
  // Those that share memory are of one job, and all know the same first rank among them.
  const detail::host_memory* host = detail::table_of(comm).shared_memory();
  int first = 0;
  while (first != comm.rank() &&
         (host == nullptr || !host->shared_with(detail::peer_at(comm, first)))) {
    ++first;
  }
  return split(comm, first, key, result, site);
}

routine merge(const communicator& comm, bool high, communicator& result, call_site site) {
  constexpr auto kind = detail::collective_kind::merge;
  if (!comm.is_inter()) reject(kind, "it needs an intercommunicator");
  return detail::between_groups::split(comm, kind, 0, high ? 1 : 0, result, site);
}

routine subset(const communicator& comm, std::vector<int> ranks, communicator& result,
               call_site site) {
  detail::check_subset(detail::collective_kind::subset, comm, ranks);
  if (comm.is_inter()) {
    const auto position = static_cast<int>(std::ranges::find(ranks, comm.rank()) - ranks.begin());
    return detail::between_groups::split(comm, detail::collective_kind::subset,
                                         position == std::ssize(ranks) ? -1 : 0, position, result,
                                         site);
  }
  return detail::named(site, detail::subset_body(comm, std::move(ranks), result));
}

routine subset_among_members(const communicator& comm, std::vector<int> ranks, int tag,
                             communicator& result, call_site site) {
  constexpr auto kind = detail::collective_kind::subset_among_members;
  check_one_group(kind, comm);
  detail::check_subset(kind, comm, ranks);
  if (tag < 0) reject(kind, "tag " + std::to_string(tag) + " is negative");
  return detail::named(site,
                       detail::subset_among_members_body(comm, std::move(ranks), tag, result));
}

}  // namespace onward
