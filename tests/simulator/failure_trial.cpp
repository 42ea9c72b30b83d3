#include "simulator/failure_trial.hpp"

#include <algorithm>
#include <stdexcept>
#include <string>
#include <utility>

#include <gtest/gtest.h>
#include <onward/recovery.hpp>

#include "observe/thresholds.hpp"
#include "simulator/trial.hpp"

namespace onward::simulator {
namespace {

fake_options wiring_for(const std::vector<planned_call>& plan, dice& choose) {
  fake_options wiring = fake_options::random(choose);
  const std::size_t scale = 1 + std::ranges::max(plan, {}, &planned_call::count).count / 128;
  wiring.max_body *= scale;
  wiring.chunk_size *= scale;
  return wiring;
}

cluster cluster_for(const failure_setup& setup, fabric& wires, dice& choose) {
  const std::uint64_t seed = choose.next();
  const detail::protocol_limits limits = random_limits(choose);
  return {setup.ranks, wires, seed, limits,
          setup.on_board && choose.percent(60) ? 1 : choose.between(1, setup.ranks)};
}

}  // namespace

failure_trial::failure_trial(std::uint64_t seed, const failure_setup& setup,
                             std::vector<planned_call> plan)
    : choose_(seed),
      wiring_(wiring_for(plan, choose_)),
      fabric_(seed, wiring_, setup.messages_in_memory),
      job_(cluster_for(setup, fabric_, choose_)),
      plan_(std::move(plan)),
      revokes_(choose_.percent(50)),
      ranks_(setup.ranks) {
  if (!setup.on_board) return;
  std::deque<routine> warm_up;
  for (int i = 0; i != (detail::threshold::collectives_before_board + 1) * size(); ++i) {
    warm_up.emplace_back(barrier(job_.world(i % size()))).start();
  }
  job_.settle();
}

failure_trial::~failure_trial() {
  job_.application = nullptr;
  for (int rank = 0; rank != size(); ++rank) {
    ranks_[rank].dead = true;
    const detail::engine::guard hold(job_.engine(rank));
    job_.table(rank).news().fall_silent();
    for (int other = 0; other != size(); ++other) {
      if (other == rank) continue;
      job_.engine(rank).messages().fail_peer(detail::peer_id{other}, "it is over");
    }
  }
  job_.abandon({});
  for (int rank = 0; rank != size(); ++rank) {
    for (const rank_state& own = ranks_[rank]; own.work && !own.work->done();) {
      if (own.blocked != nullptr) own.blocked->take_turn();
      job_.engine(rank).progress();
    }
  }
}

int failure_trial::run(const std::vector<fault>& faults) {
  for (int rank = 0; rank != size(); ++rank) {
    job_.table(rank).news().on_expelled = [this, rank](const std::string&) { expel(rank); };
    ranks_[rank].work.emplace(program(job_.world(rank), *this)).start();
  }
  job_.application = [this](int rank) {
    blocking_call* call = ranks_[rank].blocked;
    const bool moved = call != nullptr && !ranks_[rank].dead && call->take_turn();
    return watch(rank) || moved;
  };
  int steps = 0;
  for (; steps != 1'000'000; ++steps) {
    for (const fault& each : faults) {
      if (each.step == steps) strike(each);
    }
    if (!job_.step() && !expel_one()) break;
  }
  check_the_end();
  return steps;
}

bool failure_trial::suspects(int rank, int other) {
  return job_.engine(rank).messages().has_failed(detail::peer_id{other});
}

void failure_trial::kill(int rank) {
  ranks_[rank].dead = true;
  job_.freeze(rank);
  fabric_.wires().kill(rank);
}

/// A rank that hears a peer sever their link may take that for a failure, and accuse the peer.
void failure_trial::expel(int rank) {
  EXPECT_TRUE(cut_ends_.contains(rank) || (!cut_ends_.empty() && wiring_.severing_is_heard))
      << "the others gave up on the healthy rank " << rank;
  kill(rank);
}

void failure_trial::strike(const fault& what) {
  if (what.rank == what.other) return kill(what.rank);
  cut_ends_.insert({what.rank, what.other});
  fabric_.wires().cut(what.rank, what.other);
}

// These two stand in for the control plane: see control/liveness.hpp.

bool failure_trial::watch(int rank) {
  int next = (rank + 1) % size();
  while (next != rank && suspects(rank, next)) next = (next + 1) % size();
  if (next == rank || !ranks_[next].dead) return false;
  if (choose_.percent(20)) job_.find_dead(rank, next);
  return true;
}

bool failure_trial::expel_one() {
  for (int pair = 0; pair != size() * size(); ++pair) {
    const int accuser = pair / size();
    const int accused = pair % size();
    if (ranks_[accuser].dead || ranks_[accused].dead) continue;
    if (!suspects(accuser, accused) || suspects(accused, accuser)) continue;
    expel(accused);
    return true;
  }
  return false;
}

void failure_trial::check_the_end() {
  EXPECT_EQ(job_.complaints(), std::vector<std::string>{});
  for (int rank = 0; rank != size(); ++rank) {
    if (ranks_[rank].dead) continue;
    EXPECT_TRUE(ranks_[rank].work->done()) << "rank " << rank << " hangs";
    for (int other = 0; other != size(); ++other) {
      if (ranks_[other].dead) {
        EXPECT_TRUE(suspects(rank, other)) << rank << " never learned of " << other;
      } else if (suspects(rank, other)) {
        // Two that have given up on each other are two jobs now.
        EXPECT_FALSE(cut_ends_.empty())
            << "rank " << rank << " gave up on the healthy rank " << other;
      } else {
        EXPECT_EQ(ranks_[rank].decisions, ranks_[other].decisions) << rank << " and " << other;
      }
    }
  }
}

reduction failure_trial::sum_for(int rank) const {
  if (!thrower) return {reduce_op::sum, scalar_type::uint32};
  const auto add = [throws = rank == thrower](std::uint32_t a, std::uint32_t b) {
    return throws ? throw std::overflow_error("too large") : a + b;
  };
  return detail::reduction_for<words&>(add);
}

routine failure_trial::program(communicator comm, failure_trial& t) {
  const int self = comm.rank();
  rank_state& own = t.ranks_[self];
  bool well = true;
  for (int serial = 0; serial != std::ssize(t.plan_); ++serial) {
    routine call = one_call(comm, t, serial);
    co_await call;
    well &= !call.failed();
    t.failed_calls += call.failed() && !own.dead ? 1 : 0;
    // Only a revocation fetches the others out of a call that this rank will never make.
    const call_kind kind = t.plan_[serial].kind;
    if (call.failed() && !t.thrower && (t.revokes_ || kind == call_kind::subset_among_members))
      revoke(comm);
    if (serial % 3 != 2 && serial + 1 != std::ssize(t.plan_)) continue;

    agreement reached;
    routine agreeing =
        agree(comm, ~(1U << self) & (std::exchange(well, true) ? ~0U : ~(1U << 31U)), reached);
    co_await agreeing;
    EXPECT_FALSE(agreeing.failed());
    EXPECT_EQ(reached.flags & 1U << self, 0U) << "a survivor's vote was left out";
    own.decisions.insert(own.decisions.end(), {reached.flags, reached.new_failure ? 1U : 0U});
    if (reached.flags >> 31U != 0 && !reached.new_failure) continue;
    if (t.thrower) continue;

    communicator survivors;
    co_await shrink(comm, survivors);
    comm = survivors;
    own.decisions.insert(own.decisions.end(), comm.members().begin(), comm.members().end());
  }
}

/// All that have a context must have the same members for it.
void failure_trial::note_communicator(const communicator& made) {
  const std::vector members(made.members().begin(), made.members().end());
  const std::uint64_t context = detail::state_of(made).context;
  EXPECT_GT(context, detail::self_context);
  EXPECT_EQ(members_by_context_.emplace(context, members).first->second, members);
}

routine failure_trial::one_call(const communicator& comm, failure_trial& t, int serial) {
  const routine& self = co_await detail::this_routine{};
  const call_kind kind = t.plan_[serial].kind;
  communicator made;
  std::vector<int> evens;
  for (int each = (comm.size() - 1) & ~1; each >= 0; each -= 2) evens.push_back(each);
  if (kind < call_kind::duplicate) co_await move_data(comm, t, serial);
  if (kind == call_kind::window) co_await use_window(comm, t, serial);
  if (kind == call_kind::duplicate) co_await duplicate(comm, made);
  if (kind == call_kind::split) co_await split(comm, comm.rank() % 2, 0, made);
  if (kind == call_kind::subset) co_await subset(comm, evens, made);
  if (kind == call_kind::subset_among_members) {
    co_await subset_among_members(comm, evens, serial, made);
  }
  if (!self.failed() && made) t.note_communicator(made);
}

routine failure_trial::move_data(const communicator& comm, failure_trial& t, int serial) {
  routine& self = co_await detail::this_routine{};
  const int rank = comm.members()[comm.rank()];
  rank_state& own = t.ranks_[rank];
  const reduction sum = t.sum_for(rank);
  operands data(comm, t.plan_[serial], serial, sum);
  if (t.choose_.percent(50)) {
    co_await data.start();
  } else {
    blocking_call call(detail::engine_of(comm), [&data] { data.block(); });
    own.blocked = &call;
    co_await call;
    own.blocked = nullptr;
    if (call.thrown) self.fail(*call.thrown);
    t.failed_blocking_calls += call.thrown && !own.dead ? 1 : 0;
    t.sends_at_once += data.sent_at_once() ? 1 : 0;
  }
  EXPECT_TRUE(self.failed() || data.right() || own.dead)
      << "call " << serial << " of kind " << static_cast<int>(t.plan_[serial].kind) << " on rank "
      << rank;
}

/// Each rank puts a block into the next one's part, and under a lock reads it back.
routine failure_trial::use_window(const communicator& comm, failure_trial& t, int serial) {
  const routine& self = co_await detail::this_routine{};
  rank_state& own = t.ranks_[comm.members()[comm.rank()]];
  const reduction unused = t.sum_for(0);
  words out = operands(comm, t.plan_[serial], serial, unused).part(comm.rank(), 0);
  words back(out.size());
  const remote_buffer next{(comm.rank() + 1) % comm.size(), 0, view(out).size};
  window& shared = own.windows.emplace_back();
  co_await shared.allocate(comm, next.size);
  if (self.failed()) co_return;
  co_await shared.put(view(out), next);
  co_await shared.fence();
  co_await shared.lock(next.rank, lock_mode::exclusive);
  if (!self.failed()) {
    co_await shared.get(view(back), next);
    co_await shared.unlock(next.rank, lock_mode::exclusive);
  }
  EXPECT_TRUE(self.failed() || back == out || own.dead);
  co_await shared.close();
}

}  // namespace onward::simulator
