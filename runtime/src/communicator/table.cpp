#include "communicator/table.hpp"

#include <algorithm>
#include <cassert>
#include <mutex>
#include <numeric>

#include "support/hash.hpp"

namespace onward::detail {
namespace {

/// The ranks 0 to size - 1. Ranks in one process, as in the simulator, share them.
process_group all_ranks(int size) {
  static std::mutex mutex;
  static process_group last;
  const std::lock_guard hold(mutex);
  if (last.size() != size) {
    std::vector<int> ranks(static_cast<std::size_t>(size));
    std::iota(ranks.begin(), ranks.end(), 0);
    last = process_group(std::move(ranks));
  }
  return last;
}

/// The group whose first member has the lower name comes first.
process_group joined(const directory& peers, const process_group& one, const process_group& other) {
  const auto leader = [&](const process_group& group) {
    return peers.name_of(peer_id{group.members().front()});
  };
  if (leader(other) < leader(one)) return joined(peers, other, one);
  std::vector<int> both(one.members().begin(), one.members().end());
  both.insert(both.end(), other.members().begin(), other.members().end());
  return process_group(std::move(both));
}

bool holds(const communicator_state& comm, peer_id peer) {
  return comm.everyone.rank_of(index_of(peer)) != process_group::absent;
}

}  // namespace

communicator_table::communicator_table(message_engine& owner)
    : engine_(owner),
      shared_memory_(owner.messages().net().shared_memory()),
      notices_(owner),
      news_(*this) {
  const engine::guard hold(engine_);
  world_ = make(world_context, all_ranks(peers().job().size));
  self_ = make(self_context, process_group({index_of(peers().self())}));
  engine_.messages().on_peer_failure = [this](peer_id dead) { on_failure(dead); };
}

communicator_table::~communicator_table() { engine_.messages().on_peer_failure = nullptr; }

bool communicator_table::spans_jobs(const process_group& group) const noexcept {
  const auto in_job = [this](int member) { return peers().in_job(peer_id{member}); };
  return peers().size() != peers().job().size && !std::ranges::all_of(group.members(), in_job);
}

std::uint64_t communicator_table::new_context(const process_group& among, context_owner kind) {
  const std::uint64_t made = contexts_made_.at(static_cast<std::size_t>(kind))++;
  const process_name own = peers().name_of(peers().self());
  const auto rank = static_cast<std::uint64_t>(own.rank);
  if (spans_jobs(among)) return drawn_context(kind, mix(mix(own.job, rank), made));
  return counted_context(kind, kind == context_owner::application
                                   ? number_of(self_context) + 1 + made * peers().job().size + rank
                                   : (made + 1) << leader_bits | rank);
}

communicator communicator_table::make(std::uint64_t context, process_group group,
                                      process_group remote) {
  if (find(context)) {
    throw error(errc::internal, "new communicator", error::no_peer,
                "its context is in use here; calls that are under way together need tags that "
                "differ");
  }
  auto state = std::make_shared<communicator_state>();
  const bool inter = remote.size() != 0;
  const std::span<const int> addressed = (inter ? remote : group).members();
  static_cast<communicator_view&>(*state) = {&engine_,
                                             context,
                                             addressed.data(),
                                             static_cast<int>(addressed.size()),
                                             group.rank_of(index_of(peers().self())),
                                             group};
  assert(state->rank != process_group::absent);
  state->table = this;
  state->everyone = inter ? joined(peers(), group, remote) : group;
  state->remote = std::move(remote);
  if (inter) state->local_half = make(context | local_half_bit, std::move(group));
  remember(state);

  closures closing;
  for (const peer_id dead : news_.failed()) {
    if (holds(*state, dead)) note_failure(*state, dead, closing);
  }
  if (news_.is_revoked(context)) break_up(*state, {errc::revoked}, closing);
  engine_.messages().close_contexts(closing);
  if (state->is_broken()) news_.tell_newcomers(*state);
  return communicator(std::move(state));
}

void communicator_table::remember(const std::shared_ptr<communicator_state>& made) {
  if (by_context_.size() >= 2 * size_after_sweep_) {
    std::erase_if(by_context_, [](const auto& entry) { return entry.second.expired(); });
    size_after_sweep_ = by_context_.size();
  }
  by_context_[made->context] = made;
}

std::shared_ptr<const communicator_state> communicator_table::find(std::uint64_t context) const {
  const auto found = by_context_.find(context);
  return found != by_context_.end() ? found->second.lock() : nullptr;
}

std::vector<std::shared_ptr<communicator_state>> communicator_table::live() const {
  std::vector<std::shared_ptr<communicator_state>> all;
  for (const auto& [context, entry] : by_context_) {
    if (auto state = entry.lock()) all.push_back(std::move(state));
  }
  return all;
}

void communicator_table::on_failure(peer_id dead) {
  closures closing;
  for (const auto& comm : live()) {
    if (holds(*comm, dead)) note_failure(*comm, dead, closing);
  }
  engine_.messages().close_contexts(closing);
  news_.spread_failure(dead);
  for (const auto& listener : failure_listeners) listener(dead);
}

void communicator_table::on_revocation(std::uint64_t context) {
  closures closing;
  for (const auto& comm : live()) {
    if (comm->context == context) break_up(*comm, {errc::revoked}, closing);
    if (comm->revoked_with == context) news_.revoke(comm->context, comm->everyone);
  }
  // Messages may be under way on a communicator that has been freed.
  closing.emplace_back(context, closure{errc::revoked});
  engine_.messages().close_contexts(closing);
}

void communicator_table::note_failure(communicator_state& comm, peer_id dead, closures& closing) {
  // Only those that messages can come from are listed.
  const bool listed = comm.addressed().rank_of(index_of(dead)) != process_group::absent;
  if (listed) comm.failed.push_back(dead);
  if (comm.broken == errc::revoked) return;
  break_up(comm, {errc::peer_failed, dead}, closing);
  if (listed && !is_private(comm.context)) {
    closing.emplace_back(comm.context, closure{errc::peer_failed, dead, true});
  }
}

/// Any step of a collective may depend on the dead through a chain of live ranks, and so may any
/// access to a window. Every survivor closes the same contexts, which is what rules out a hang.
void communicator_table::break_up(communicator_state& comm, const closure& how, closures& closing) {
  if (comm.broken == errc::revoked) return;
  comm.broken = how.failure;
  comm.culprit = how.culprit;
  closing.emplace_back(collective_context(comm.context), how);
  if (how.failure == errc::revoked || is_private(comm.context)) {
    for (const std::uint64_t bit : {std::uint64_t{0}, partition_offer_bit, partition_data_bit}) {
      closing.emplace_back(comm.context | bit, how);
    }
  }
  if (comm.local_half) break_up(state_of(comm.local_half), how, closing);
}

std::size_t communicator_table::acknowledge(communicator_state& comm, std::size_t count) {
  comm.acknowledged = std::clamp(count, comm.acknowledged, comm.failed.size());
  if (comm.acknowledged == comm.failed.size()) engine_.messages().reopen_wildcards(comm.context);
  return comm.acknowledged;
}

}  // namespace onward::detail
