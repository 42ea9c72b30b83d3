#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include <onward/collectives.hpp>

#include "collectives/board.hpp"
#include "collectives/placement.hpp"
#include "collectives/record.hpp"
#include "communicator/table.hpp"
#include "engine/condition.hpp"
#include "observe/counters.hpp"

namespace onward::detail {

class collective;

/// A collective's wait behind earlier ones. It is completed by hand, so that a long queue adds
/// nothing to the cost of a poll.
class admission final : public condition {
 public:
  explicit admission(collective& call) noexcept;
  ~admission() { settle(); }

  bool test() noexcept override { return false; }
  [[nodiscard]] collective& call() const noexcept { return call_; }

 private:
  collective& call_;
};

/// What the collectives remember about one communicator.
struct collective_state {
  /// Tags tell this many collectives apart, so each batch waits for the one before to finish.
  static constexpr std::uint64_t batch = 4096;

  explicit collective_state(engine& engine) noexcept : owner(engine) {}
  ~collective_state();

  [[nodiscard]] bool batch_is_open(std::uint64_t sequence) const noexcept {
    return finished >= sequence - sequence % batch;
  }

  engine& owner;
  std::uint64_t started = 0;
  std::uint64_t finished = 0;
  list<admission> queue;
  collective_log* log = nullptr;

  std::unique_ptr<board> shared;  // Of this host's ranks, unless this one is alone on it.
  bool has_boards = false;
  bool spans_hosts = false;
  bool board_in_use = false;
  /// How many more collectives go by messages before a board is tried for; -1 once that is settled.
  int board_countdown = -1;

  std::shared_ptr<const placement> hosts;
};

/// Makes the state at first use. A duplicate passes its parent's `hosts`.
collective_state& state_for_collectives(const communicator& comm,
                                        std::shared_ptr<const placement> hosts = {});

/// What the ranks must agree on.
struct collective_terms {
  collective_kind kind;
  int root = no_root;
  std::size_t size = 0;
  bool suits_board = false;       ///< On one host. It must follow from what they agree on.
  bool suits_two_levels = false;  ///< The same, across hosts.
  bool calls_user_code = false;
  std::uint32_t block_digest = 0;

  /// For uneven blocks whose sizes every rank knows.
  void add_block_size(std::size_t block) noexcept {
    block_digest = block_digest * 1000003U + static_cast<std::uint32_t>(block);
  }
  /// Of the root and the sizes.
  [[nodiscard]] std::uint32_t digest() const noexcept {
    return static_cast<std::uint32_t>((size * 0x9e3779b97f4a7c15U) >> 32U) + block_digest +
           static_cast<std::uint32_t>(root);
  }
};

/// What a collective's stamps on a board carry.
inline std::uint32_t signature_of(collective_kind kind, std::uint64_t sequence,
                                  std::uint32_t digest) noexcept {
  return digest + (static_cast<std::uint32_t>(kind) << 27U) +
         (static_cast<std::uint32_t>(sequence) << 14U);
}

/// One rank's part in one collective: its place in the communicator's order, and its record. It is
/// made and destroyed inside the engine. A body that is not ready() must first await prepare().
///
/// A result is right, or it is an error. Once any step of the collective has failed on this rank,
/// it still sends every message that its peers wait for, but empty and poisoned, which fails their
/// receives in turn. On a broken communicator nothing is sent at all, and every rank stops.
class collective : public pending_collective {
 public:
  /// Throws if the communicator is broken.
  collective(const communicator& comm, const operation& whole, const collective_terms& terms)
      : collective(comm, intact_state(comm, terms.kind), whole, terms, way::undecided) {
    if (state_.queue.empty()) admit();
  }

  /// Takes the board at once, which requires can_take_board().
  struct take_board {};
  collective(const communicator& comm, const operation& whole, const collective_terms& terms,
             take_board /*tag*/) noexcept
      : collective(comm, *state_of(comm).collectives, whole, terms, way::board) {
    state_.board_in_use = true;
  }
  [[gnu::always_inline]] static bool can_take_board(const communicator_state& comm) noexcept {
    const collective_state* state = comm.collectives.get();
    return state != nullptr && state->shared && !state->spans_hosts && !state->board_in_use &&
           state->queue.empty() && state->batch_is_open(state->started) && !comm.is_broken();
  }

  ~collective() {
    unlink();
    state_.log->next_finished() = *this;
    tally(way_ == way::board ? counter::board_collectives : counter::message_collectives);
    ++state_.finished;
    leave_board();
  }
  collective(const collective&) = delete;
  collective& operator=(const collective&) = delete;

  [[nodiscard]] bool ready() const noexcept { return way_ == way::messages || way_ == way::board; }
  routine prepare();
  /// Whether a step has failed here, so that what it has received or combined means nothing.
  [[nodiscard]] bool spoiled() const noexcept { return owner->failed(); }

  [[nodiscard]] const communicator& comm() const noexcept { return comm_; }
  [[nodiscard]] const std::shared_ptr<const placement>& hosts() const noexcept {
    return state_.hosts;
  }
  [[nodiscard]] bool calls_user_code() const noexcept { return calls_user_code_; }
  /// Whether the boards are this collective's. If not, it goes by messages.
  [[nodiscard]] bool on_boards() const noexcept { return way_ == way::board; }
  [[nodiscard]] bool spans_hosts() const noexcept { return state_.spans_hosts; }
  /// This host's board, or null for a rank that is alone on it.
  [[nodiscard]] board* shared() const noexcept { return state_.shared.get(); }

  /// After its last round: lets later collectives go on.
  void leave_board() const noexcept {
    if (way_ != way::messages && !std::exchange(left_board_, true)) state_.board_in_use = false;
    if (!state_.queue.empty()) admit_queued();
  }

  [[nodiscard]] std::uint32_t signature() const noexcept {
    return signature_of(kind, sequence, digest_);
  }

  // Messages. A block of another size than expected fails the routine.

  [[nodiscard]] send_operation send(const_buffer data, int to) const noexcept;
  routine receive(mutable_buffer data, int from) const;
  /// Both at once. Either rank may be nobody.
  routine exchange(const_buffer out, int to, mutable_buffer in, int from) const;
  /// Carries out `window` entries of both lists at a time.
  routine transfer(std::span<const outgoing_block> outgoing,
                   std::span<const incoming_block> incoming, std::size_t window = SIZE_MAX) const;

  [[nodiscard]] receive_operation unchecked_receive(mutable_buffer data, int from) const noexcept;
  [[nodiscard]] error wrong_size(const incoming_block& block, std::size_t sent) const;

 private:
  enum class way : std::uint8_t { undecided, messages, new_board, board };

  collective(const communicator& comm, collective_state& state, const operation& whole,
             const collective_terms& terms, way how) noexcept
      : pending_collective{{},
                           {state_of(comm).context, state.started++, terms.size, whole.site(),
                            terms.root, terms.kind},
                           &whole},
        comm_(comm),
        state_(state),
        digest_(terms.digest()),
        suits_board_(state.spans_hosts ? terms.suits_two_levels : terms.suits_board),
        calls_user_code_(terms.calls_user_code),
        way_(how) {
    state.log->pending.push_back(*this);
  }

  static collective_state& intact_state(const communicator& comm, collective_kind kind) {
    const communicator_state& whole = state_of(comm);
    if (whole.is_broken()) throw whole.breakage(name_of(kind));
    return whole.collectives ? *whole.collectives : state_for_collectives(comm);
  }
  [[nodiscard]] int tag() const noexcept;
  bool admit() noexcept;
  void admit_queued() const noexcept;
  static routine prepare_body(const communicator& comm, collective& call);

  const communicator& comm_;
  collective_state& state_;
  std::uint32_t digest_;
  bool suits_board_;
  bool calls_user_code_;
  way way_;
  mutable bool left_board_ = false;
};

/// What is left of some work after its start, if it could not be finished at once.
using leftover = std::optional<routine>;

/// For the public functions: gives a body its call site.
inline routine named(call_site site, routine&& body) noexcept {
  body.set_site(site);
  return std::move(body);
}

}  // namespace onward::detail
