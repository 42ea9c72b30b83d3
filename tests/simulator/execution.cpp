#include "simulator/execution.hpp"

#include <algorithm>
#include <stdexcept>

#include <onward/collectives.hpp>
#include <onward/layout.hpp>

namespace onward::simulator {

std::byte payload(int rank, std::size_t index, std::size_t offset) noexcept {
  return static_cast<std::byte>(dice((std::uint64_t(rank) << 52) ^ (index << 32) ^ offset).next());
}

/// The operations of one instruction, and their memory.
struct execution::slot {
  std::vector<std::byte> memory;
  std::optional<probe_operation> probe;
  std::optional<send_operation> send;
  std::optional<receive_operation> receive;
  std::optional<routine> collective;
  operation* started = nullptr;  // One of the last three.

  mutable_buffer allocate(std::size_t size, bool strided) {
    static const layout every_other_byte = layout::bytes(1).resized(0, 2);
    memory.assign(strided ? 2 * size : size, untouched);
    return strided ? every_other_byte.view(memory.data(), size)
                   : mutable_buffer{memory.data(), size};
  }

  routine make_collective(const communicator& comm, const instruction& i) {
    switch (i.what) {
      case action::barrier:
        return barrier(comm);
      case action::broadcast:
        return broadcast(comm, allocate(i.size, false), i.peer);
      case action::allreduce: {
        const mutable_buffer data = allocate(i.size, false);
        return allreduce(comm, data, data, reduction(reduce_op::sum, scalar_type::uint8));
      }
      default: {
        const mutable_buffer data = allocate(i.size * comm.size(), false);
        return alltoall(comm, data, data);
      }
    }
  }
};

execution::execution(const program& code, cluster& job, std::uint64_t seed)
    : code_(code),
      job_(job),
      dice_(seed),
      positions_(code.ranks()),
      communicators_(code.ranks()),
      slots_(code.ranks()),
      in_flight_(code.ranks()) {
  for (int rank = 0; rank < code.ranks(); ++rank) {
    history_.outcomes.emplace_back(code.scripts[rank].size());
    slots_[rank].resize(code.scripts[rank].size());
    communicators_[rank].resize(code.groups.size());
    communicators_[rank][0] = job.world(rank);
  }
  for (std::size_t group = 1; group < code.groups.size(); ++group) {
    const process_group members(code.groups[group]);
    const std::uint64_t context = job.table(0).new_context(members);
    for (const int rank : members.members()) {
      communicators_[rank][group] = job.table(rank).make(context, members);
    }
  }
  job.application = [this](int rank) { return take_turn(rank); };
}

execution::~execution() {
  job_.application = nullptr;
  std::vector<operation*> pending;
  for (const auto& script : slots_) {
    for (const auto& s : script) {
      if (s && s->probe && !s->probe->done()) pending.push_back(&*s->probe);
      if (s && s->started != nullptr && !s->started->done()) pending.push_back(s->started);
    }
  }
  if (!pending.empty()) job_.abandon(pending);
}

const history& execution::run() {
  constexpr int step_limit = 1'000'000;
  int steps = 0;
  do {
    while (job_.step()) {
      if (++steps == step_limit) throw std::runtime_error("the program never comes to rest");
      if (observer) observer(false);
      if (dice_.below(300) == 0) job_.freeze(dice_.below(job_.size()));  // As by SIGSTOP.
    }
    if (observer) observer(true);
  } while (end_lull());
  history_.finished =
      std::ranges::all_of(positions_, [](const position& p) { return p.now == phase::finished; });
  return history_;
}

/// Brings back at least one absent rank, or returns false if there is none.
bool execution::end_lull() {
  lull& record = history_.lulls.emplace_back(lull{++now_, {}});
  std::vector<int> absent;
  for (int rank = 0; rank < job_.size(); ++rank) {
    record.frozen.push_back(job_.frozen(rank));
    if (job_.frozen(rank) || positions_[rank].now == phase::away) absent.push_back(rank);
  }
  if (absent.empty()) return false;
  dice_.shuffle(absent);
  absent.resize(1 + dice_.below(absent.size()));
  for (const int rank : absent) {
    job_.thaw(rank);
    if (positions_[rank].now == phase::away) positions_[rank].now = phase::running;
  }
  return true;
}

bool execution::take_turn(int rank) {
  record_completions(rank);
  position& at = positions_[rank];
  bool moved = false;
  while (at.now == phase::running || at.now == phase::blocked) {
    if (at.next == code_.scripts[rank].size()) {
      at.now = phase::finished;
      return true;
    }
    const phase before = at.now;
    const bool passed = perform(rank, at.next);
    record_completions(rank);
    if (!passed) return moved || before != phase::blocked;
    ++at.next;
    moved = true;
    if (dice_.percent(20)) break;
  }
  return moved;
}

bool execution::perform(int rank, std::size_t index) {
  const instruction& i = code_.scripts[rank][index];
  std::vector<operation*> targets;
  targets.reserve(i.targets.size());
  for (const std::size_t target : i.targets) targets.push_back(slots_[rank][target]->started);

  switch (i.what) {
    case action::peek:
    case action::claim_and_return:
    case action::claim_and_receive:
      return look(rank, index);
    case action::cancel:
      history_.outcomes[rank][i.targets.front()].cancel_asked = ++now_;
      targets.front()->cancel();
      return true;
    case action::wait_all:
    case action::wait_any:
      return block_on(rank, std::move(targets), i.what == action::wait_any);
    case action::freeze:
      job_.freeze(rank);
      [[fallthrough]];
    case action::compute:
      positions_[rank].now = phase::away;
      return true;
    default:
      start(rank, index);
      return true;
  }
}

void execution::start(int rank, std::size_t index) {
  const instruction& i = code_.scripts[rank][index];
  const communicator& comm = communicators_[rank][i.group];
  slot& s = *(slots_[rank][index] = std::make_unique<slot>());
  if (i.what == action::send) {
    const mutable_buffer data = s.allocate(i.size, i.strided);
    for (std::size_t offset = 0; offset < i.size; ++offset) {
      s.memory[i.strided ? 2 * offset : offset] = payload(rank, index, offset);
    }
    s.started = &s.send.emplace(comm.send(data, i.peer, i.tag, i.level));
  } else if (i.what == action::receive) {
    s.started = &s.receive.emplace(comm.receive(s.allocate(i.size, i.strided), i.peer, i.tag));
  } else {
    s.started = &s.collective.emplace(s.make_collective(comm, i));
  }

  history_.outcomes[rank][index].started = ++now_;
  in_flight_[rank].push_back(index);
  if (s.send && dice_.percent(30)) {
    s.send->start_in_burst();
  } else {
    s.started->start();
  }
}

bool execution::look(int rank, std::size_t index) {
  const instruction& i = code_.scripts[rank][index];
  outcome& result = history_.outcomes[rank][index];
  std::unique_ptr<slot>& s = slots_[rank][index];
  if (!s) {
    s = std::make_unique<slot>();
    const probe_mode mode = i.what == action::peek ? probe_mode::peek : probe_mode::claim;
    result.started = ++now_;
    s->probe.emplace(communicators_[rank][i.group].probe(i.peer, i.tag, mode)).start();
  }
  if (!block_on(rank, {&*s->probe}, false)) return false;

  result.error = s->probe->error_code();
  if (!result.error) result.probed = s->probe->result();
  if (i.what == action::claim_and_receive && !result.error) {
    s->started = &s->receive.emplace(s->probe->take(), s->allocate(i.size, i.strided));
    in_flight_[rank].push_back(index);
    s->started->start();
  } else {
    s->probe->take();  // And let it go again, if it was claimed.
    s->started = &*s->probe;
    result.done = ++now_;
  }
  return true;
}

bool execution::block_on(int rank, std::vector<operation*> operations, bool any) {
  const auto done = [](const operation* op) { return op->done(); };
  const bool over =
      any ? std::ranges::any_of(operations, done) : std::ranges::all_of(operations, done);
  position& at = positions_[rank];
  at.now = over ? phase::running : phase::blocked;
  at.awaited = std::move(operations);
  at.any = any;
  return over;
}

/// A buffer is freed the moment that its operation is done, so that any later use of it shows.
void execution::record_completions(int rank) {
  std::erase_if(in_flight_[rank], [&](std::size_t index) {
    slot& s = *slots_[rank][index];
    if (!s.started->done()) return false;
    outcome& result = history_.outcomes[rank][index];
    result.done = ++now_;
    result.error = s.started->error_code();
    if (s.receive) {
      result.received = s.receive->result();
      result.memory = s.memory;
    }
    std::ranges::fill(s.memory, std::byte{0xdd});
    s.memory = std::vector<std::byte>();
    return true;
  });
}

}  // namespace onward::simulator
