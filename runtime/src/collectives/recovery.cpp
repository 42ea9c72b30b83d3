// agree and shrink.

#include <onward/recovery.hpp>

#include <algorithm>

#include "collectives/collective.hpp"
#include "collectives/services.hpp"

namespace onward {
namespace detail {
namespace {

int side_of(const communicator_state& state) {
  return state.group.members().front() == state.everyone.members().front() ? 0 : 1;
}

vote vote_of(const communicator_state& state, std::uint32_t flags) {
  const directory& peers = state.table->peers();
  vote own{side_of(state), flags, {}};
  for (const peer_id dead : std::span(state.failed).first(state.acknowledged)) {
    own.acknowledged.push_back(peers.name_of(dead));
  }
  // No receive on an intercommunicator waits for its local group, so that needs no acknowledgement.
  if (state.local_half) {
    for (const peer_id dead : state_of(state.local_half).failed) {
      own.acknowledged.push_back(peers.name_of(dead));
    }
  }
  return own;
}

routine decide(const communicator& comm, std::uint32_t flags, decision& made) {
  const communicator_state& state = state_of(comm);
  const vote own = vote_of(state, flags);
  agreements::call voting(state.table->collectives->agreed, state.context, state.everyone, own);
  co_await voting;
  made = std::move(voting.outcome).value();
}

routine agree_body(communicator comm, std::uint32_t flags, agreement& result) {
  const communicator_state& state = state_of(comm);
  decision made;
  co_await decide(comm, flags, made);
  // Each side of an intercommunicator hears the other's votes.
  const int side = side_of(state);
  result = {made.flags.at(state.local_half ? 1 - side : side), made.new_failure};
}

process_group survivors_of(const process_group& group, const directory& peers,
                           const decision& made) {
  std::vector<int> members(group.members().begin(), group.members().end());
  std::erase_if(members, [&](int member) {
    return std::ranges::find(made.failed, peers.name_of(peer_id{member})) != made.failed.end();
  });
  return process_group(std::move(members));
}

routine shrink_body(communicator comm, communicator& result) {
  const communicator_state& state = state_of(comm);
  decision made;
  co_await decide(comm, 0, made);
  const directory& peers = state.table->peers();
  const process_group remote = survivors_of(state.remote, peers, made);
  if (state.local_half && remote.size() == 0) throw state.breakage("shrink");
  result = state.table->make(made.fresh_context, survivors_of(state.group, peers, made), remote);
}

}  // namespace
}  // namespace detail

routine agree(const communicator& comm, std::uint32_t flags, agreement& result, call_site site) {
  return detail::named(site, detail::agree_body(comm, flags, result));
}

routine shrink(const communicator& comm, communicator& result, call_site site) {
  return detail::named(site, detail::shrink_body(comm, result));
}

}  // namespace onward
