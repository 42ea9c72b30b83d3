#include "collectives/collective.hpp"

#include <algorithm>
#include <utility>

#include "collectives/board_setup.hpp"
#include "collectives/services.hpp"
#include "observe/thresholds.hpp"

namespace onward::detail {
namespace {

// A longer block fails the receive itself.
void reject_short_block(routine& self, const collective& call, const receive_operation& receive,
                        const incoming_block& block) {
  if (receive.failed() || receive.result().size == block.data.size) return;
  self.fail(call.wrong_size(block, receive.result().size));
}

routine exchange_body(const communicator& /*comm*/, const collective& call, outgoing_block out,
                      incoming_block in) {
  if (in.from == nobody) {
    if (out.to != nobody) co_await call.send(out.data, out.to);
    co_return;
  }
  receive_operation receive = call.unchecked_receive(in.data, in.from);
  receive.start();
  if (out.to != nobody) co_await call.send(out.data, out.to);
  co_await receive;
  reject_short_block(co_await this_routine{}, call, receive, in);
}

/// Has emplace_back() make an operation in its place, with no move.
template <class Make>
struct made_by {
  explicit made_by(Make how) noexcept : make(how) {}
  operator std::invoke_result_t<Make>() const noexcept { return make(); }

  Make make;
};

template <class T>
std::span<const T> window_at(std::span<const T> all, std::size_t first, std::size_t window) {
  if (first >= all.size()) return {};
  return all.subspan(first, std::min(window, all.size() - first));
}

routine transfer_body(const communicator& /*comm*/, const collective& call,
                      std::span<const outgoing_block> outgoing,
                      std::span<const incoming_block> incoming, std::size_t window) {
  routine& self = co_await this_routine{};
  const std::size_t steps = std::max(outgoing.size(), incoming.size());
  window = std::min(window, steps);
  // Started operations cannot move, so these never grow.
  pooled_list<send_operation> sends;
  pooled_list<receive_operation> receives;
  sends.reserve(std::min(window, outgoing.size()));
  receives.reserve(std::min(window, incoming.size()));

  for (std::size_t first = 0; first < steps; first += window) {
    // Peers wait for the sends, and nothing arrives before the next poll.
    for (const outgoing_block& block : window_at(outgoing, first, window)) {
      sends.emplace_back(made_by{[&] { return call.send(block.data, block.to); }}).start();
      if (sends.back().done() && !sends.back().failed()) sends.pop_back();
    }
    for (const incoming_block& block : window_at(incoming, first, window)) {
      receives.emplace_back(made_by{[&] { return call.unchecked_receive(block.data, block.from); }})
          .start();
    }
    // The last is likely to come last, so this mostly suspends only once.
    for (std::size_t i = receives.size(); i-- != 0;) {
      co_await receives[i];
      reject_short_block(self, call, receives[i], incoming[first + i]);
    }
    for (send_operation& send : sends) co_await send;
    sends.clear();
    receives.clear();
  }
}

}  // namespace

const char* name_of(collective_kind kind) noexcept {
  switch (kind) {
    using enum collective_kind;
    // clang-format off
    case barrier: return "barrier";
    case broadcast: return "broadcast";
    case gather: return "gather";
    case gather_uneven: return "gather of uneven blocks";
    case scatter: return "scatter";
    case scatter_uneven: return "scatter of uneven blocks";
    case allgather: return "allgather";
    case allgather_uneven: return "allgather of uneven blocks";
    case alltoall: return "alltoall";
    case alltoall_uneven: return "alltoall of uneven blocks";
    case neighbours: return "exchange_with_neighbours";
    case reduce: return "reduce";
    case allreduce: return "allreduce";
    case reduce_scatter: return "reduce_scatter";
    case inclusive_scan: return "inclusive_scan";
    case exclusive_scan: return "exclusive_scan";
    case duplicate: return "duplicate";
    case split: return "split";
    case subset: return "subset";
    case subset_among_members: return "subset_among_members";
    case merge: return "merge";
      // clang-format on
  }
  return "collective";
}

collective_state::~collective_state() {
  if (!shared) return;
  const engine::guard hold(owner);
  shared.reset();
}

collective_state& state_for_collectives(const communicator& comm,
                                        std::shared_ptr<const placement> hosts) {
  communicator_state& whole = state_of(comm);
  if (whole.collectives) return *whole.collectives;

  auto state = std::make_shared<collective_state>(*whole.owner);
  state->log = &whole.table->collectives->log;
  state->hosts = hosts ? std::move(hosts)
                       : std::make_shared<placement>(whole.table->peers(), whole.group, whole.rank);
  state->spans_hosts = !state->hosts->one_host();
  if (state->spans_hosts ? state->hosts->has_leaders()
                         : comm.size() > 1 && comm.size() <= board::max_ranks) {
    state->board_countdown = threshold::collectives_before_board;
  }
  whole.collectives = std::move(state);
  return *whole.collectives;
}

admission::admission(collective& call) noexcept
    : condition(engine_of(call.comm()), table_of(call.comm()).peers().self()), call_(call) {
  set_site(call.site);
  engine::begin(*this);
}

// Collectives are admitted in order, and none that suits the board while a board is being set
// up, so every rank chooses the same way for each.
bool collective::admit() noexcept {
  if (!state_.batch_is_open(sequence) || (suits_board_ && state_.board_in_use)) return false;
  way_ = way::messages;
  if (!suits_board_ || state_of(comm_).is_broken()) return true;
  if (state_.has_boards) {
    way_ = way::board;
  } else if (state_.board_countdown >= 0 && state_.board_countdown-- == 0) {
    way_ = way::new_board;
  }
  state_.board_in_use = way_ != way::messages;
  return true;
}

void collective::admit_queued() const noexcept {
  while (!state_.queue.empty() && state_.queue.front().call().admit()) {
    admission& turn = state_.queue.pop_front();
    turn.call().queued = false;
    state_.owner.complete(turn);
  }
}

routine collective::prepare() { return named(site, prepare_body(comm_, *this)); }

routine collective::prepare_body(const communicator& comm, collective& call) {
  collective_state& state = call.state_;
  if (call.way_ == way::undecided) {
    admission turn(call);
    state.queue.push_back(turn);
    call.queued = true;
    co_await turn;
  }
  if (call.way_ != way::new_board) co_return;

  co_await set_up_boards(comm, call, state);
  if (!state.has_boards) call.leave_board();
  call.way_ = state.has_boards ? way::board : way::messages;
}

// From the top: 5 bits of kind, 12 of sequence, and 14 that digest the root and the size.
int collective::tag() const noexcept {
  constexpr std::uint32_t digest_limit = 1U << 14U;
  constexpr std::uint32_t kind_unit = digest_limit * collective_state::batch;
  const std::uint64_t below_kind =
      sequence % collective_state::batch * digest_limit + digest_ % digest_limit;
  return static_cast<int>(static_cast<std::uint32_t>(kind) * kind_unit + below_kind);
}

send_operation collective::send(const_buffer data, int to) const noexcept {
  const communicator_view& c = state_of(comm_);
  send_operation op({c.owner, {collective_context(context), c.rank, tag()}, to, peer_at(comm_, to)},
                    spoiled() ? const_buffer{} : data, completion::committed, site);
  if (spoiled()) access::poison(op);
  return op;
}

receive_operation collective::unchecked_receive(mutable_buffer data, int from) const noexcept {
  const match_key key{collective_context(context), from, tag()};
  return {{&state_.owner, key, from, peer_at(comm_, from)}, data, site};
}

error collective::wrong_size(const incoming_block& block, std::size_t sent) const {
  return {sent > block.data.size ? errc::truncated : errc::invalid_argument, name_of(kind),
          block.from,
          "expected " + std::to_string(block.data.size) + " bytes, but was sent " +
              std::to_string(sent) + "; sender and receiver must give the same size"};
}

routine collective::receive(mutable_buffer data, int from) const {
  return exchange({}, nobody, data, from);
}

routine collective::exchange(const_buffer out, int to, mutable_buffer in, int from) const {
  return exchange_body(comm_, *this, {out, to}, {in, from});
}

routine collective::transfer(std::span<const outgoing_block> outgoing,
                             std::span<const incoming_block> incoming, std::size_t window) const {
  return transfer_body(comm_, *this, outgoing, incoming, window);
}

}  // namespace onward::detail
