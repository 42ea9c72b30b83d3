// New communicators. Each takes its context from its first member, so the ranks need not search for
// one that all of them have free.

#include <algorithm>

#include "collectives/algorithms.hpp"
#include "collectives/checks.hpp"
#include "engine/engine.hpp"

namespace onward {
namespace detail {
namespace {

/// `ranks`, which are those of `parent` and include this one, as a communicator.
communicator communicator_of(const communicator& parent, std::uint64_t context,
                             std::vector<int> ranks) {
  const auto rank = std::find(ranks.begin(), ranks.end(), parent.rank()) - ranks.begin();
  for (int& member : ranks) member = parent.members()[member];
  return make_communicator(engine_of(parent), context,
                           std::make_shared<const std::vector<int>>(std::move(ranks)),
                           static_cast<int>(rank));
}

std::uint64_t new_context_for(context_owner owner, const communicator& comm) {
  if (owner == context_owner::application) return engine_of(comm).new_context();
  collective_log& log = *state_for_collectives(comm).log;
  std::uint64_t& led = owner == context_owner::window ? log.windows_led : log.files_led;
  return private_context(owner, ++led, engine_of(comm).map().rank);
}

routine duplicate_body(communicator comm, context_owner owner, communicator& result) {
  routine& self = co_await this_routine{};
  const collective_terms terms{collective_kind::duplicate};
  collective call(comm, self, terms);
  if (!call.ready()) co_await call.prepare();

  std::uint64_t context = comm.rank() == 0 ? new_context_for(owner, comm) : 0;
  const mutable_buffer bytes{&context, sizeof context};
  routine announcement = broadcast_by_messages(comm, call, bytes, 0);
  co_await announcement;
  if (announcement.failed()) co_return;
  result = make_communicator(engine_of(comm), context, access::state(comm).group, comm.rank());
  state_for_collectives(result, call.hosts());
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
  entries[comm.rank()] = {engine_of(comm).new_context(), colour, key};
  const blocks<mutable_buffer> all({entries.data(), entries.size() * sizeof(split_entry)},
                                   comm.size());
  routine survey = allgather_by_messages(comm, call, all);
  co_await survey;
  if (survey.failed() || colour < 0) {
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
  result = communicator_of(comm, context, std::move(ranks));
}

routine form_subset(const communicator& comm, const collective& call, std::vector<int>& ranks,
                    communicator& result) {
  const auto found = std::find(ranks.begin(), ranks.end(), comm.rank());
  if (found == ranks.end()) {
    result = {};
    co_return;
  }
  const auto position = static_cast<int>(found - ranks.begin());
  tree_links tree;
  link_tree(tree, tree_shape::binomial, static_cast<int>(ranks.size()), 0, position,
            [&](int at) { return ranks[at]; });
  std::uint64_t context = position == 0 ? engine_of(comm).new_context() : 0;
  const mutable_buffer bytes{&context, sizeof context};
  routine announcement = broadcast_down(comm, call, tree, bytes);
  co_await announcement;
  if (!announcement.failed()) result = communicator_of(comm, context, std::move(ranks));
}

routine subset_body(communicator comm, std::vector<int> ranks, communicator& result) {
  routine& self = co_await this_routine{};
  const collective_terms terms{collective_kind::subset};
  collective call(comm, self, terms);
  if (!call.ready()) co_await call.prepare();
  co_await form_subset(comm, call, ranks, result);
}

routine subset_among_members_body(communicator comm, std::vector<int> ranks, int tag,
                                  communicator& result) {
  routine& self = co_await this_routine{};
  const collective call(comm, self, collective_kind::subset_among_members, tag);
  co_await form_subset(comm, call, ranks, result);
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
  return named(site, duplicate_body(comm, owner, result));
}

}  // namespace detail

routine duplicate(const communicator& comm, communicator& result, call_site site) {
  return detail::duplicate_for(detail::context_owner::application, comm, result, site);
}

routine split(const communicator& comm, int colour, int key, communicator& result, call_site site) {
  return detail::named(site, detail::split_body(comm, colour, key, result));
}

routine split_by_host(const communicator& comm, int key, communicator& result, call_site site) {
  const detail::engine& owner = detail::engine_of(comm);
  const detail::job_map& map = owner.map();
  // Hosts are fewer than ranks, so the colours of the lone ranks start above theirs.
  const bool shares = owner.shared_memory() != nullptr;
  return split(comm, shares ? map.host_of[map.rank] : map.size + map.rank, key, result, site);
}

routine subset(const communicator& comm, std::vector<int> ranks, communicator& result,
               call_site site) {
  detail::check_subset(detail::collective_kind::subset, comm, ranks);
  return detail::named(site, detail::subset_body(comm, std::move(ranks), result));
}

routine subset_among_members(const communicator& comm, std::vector<int> ranks, int tag,
                             communicator& result, call_site site) {
  constexpr auto kind = detail::collective_kind::subset_among_members;
  detail::check_subset(kind, comm, ranks);
  if (tag < 0) reject(kind, "tag " + std::to_string(tag) + " is negative");
  return detail::named(site,
                       detail::subset_among_members_body(comm, std::move(ranks), tag, result));
}

}  // namespace onward
