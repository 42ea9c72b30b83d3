#pragma once

// Carries out a collective on a board. What to do in each round is up to a plan, which has:
//
//   int writer(), int reader()     One rank, or everyone.
//   size_t rounds()                At least one.
//   size_t payload_size(round)     The most that any rank writes.
//   void write(round, payload)
//   void read(round, board)

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>

#include "collectives/collective.hpp"
#include "engine/engine.hpp"

namespace onward::detail {

inline constexpr int everyone = no_root;

/// `size` bytes, in pieces of at most `piece`. No bytes make one empty piece.
struct pieces {
  std::size_t size;
  std::size_t piece;

  [[nodiscard]] std::size_t count() const noexcept {
    return size <= piece ? 1 : (size + piece - 1) / piece;
  }
  [[nodiscard]] std::size_t offset(std::size_t index) const noexcept { return index * piece; }
  [[nodiscard]] std::size_t length(std::size_t index) const noexcept {
    return std::min(piece, size - offset(index));
  }
};

/// A word of the board that must come to lie in [least, most], by a store of `rank`'s.
struct board_event {
  const board::word* word;
  std::uint64_t least;
  std::uint64_t most;
  int rank;

  [[nodiscard]] bool happened() const noexcept {
    return word->load(std::memory_order_acquire) - least <= most - least;
  }
};

class board_wait final : public condition {
 public:
  board_wait(engine& owner, call_site site) noexcept : condition(owner, any_source) {
    set_site(site);
  }
  ~board_wait() { settle(); }

  /// Before each use.
  void expect(const board& shared, const board_event& event) noexcept {
    event_ = event;
    peer_ = shared.rank_in_job(event.rank);
    continuation_ = nullptr;
    phase_.store(phase_t::fresh, std::memory_order_relaxed);
  }
  bool test() noexcept override { return event_.happened(); }

 private:
  board_event event_;
};

template <class Plan>
class board_rounds {
 public:
  board_rounds(board& shared, Plan& plan, std::uint32_t signature) noexcept
      : board_(shared), plan_(plan), signature_(signature) {}

  /// Goes as far as it can. Returns false when done, and true if it needs `event` to happen first.
  /// It does not look at that rank again in this step, so a rank that has failed is passed over.
  [[gnu::always_inline]] bool blocked_by(board_event& event) noexcept {
    const int rank = board_.rank();
    const int writer = plan_.writer();
    const int reader = plan_.reader();
    const bool writes = writer == everyone ? reader != rank : writer == rank;
    const bool reads = reader == everyone ? writer != rank : reader == rank;
    do {
      if (step_ == step::open) {
        board_.open_round(plan_.payload_size(index_), signature_);
        next_rank_ = 0;
        slowest_ = UINT64_MAX;
        step_ = step::write;
      }
      if (step_ == step::write) {
        if (writes) {
          if (!board_.has_room() && room_blocked_by(event)) return true;
          plan_.write(index_, board_.payload_of(rank));
          board_.post();
          reader == everyone ? board_.wake_all() : board_.wake(reader);
        }
        next_rank_ = writer == everyone ? 0 : writer;
        step_ = step::read;
      }
      if (reads) {
        for (const int end = writer == everyone ? board_.size() : writer + 1; next_rank_ < end;) {
          const int other = next_rank_++;
          if (other == rank) continue;
          event = {&board_.stamp_of(other), board_.stamp(), board_.stamp(), other};
          if (!event.happened()) return true;
        }
        plan_.read(index_, board_);
      }
      board_.close_round(writer == everyone && reader == everyone);
      step_ = step::open;
    } while (++index_ < plan_.rounds());
    return false;
  }

 private:
  enum class step : std::uint8_t { open, write, read };

  bool room_blocked_by(board_event& event) noexcept {
    const std::uint64_t needed = board_.round_to_outlive();
    while (next_rank_ < board_.size()) {
      const int other = next_rank_++;
      const std::uint64_t finished = board_.progress_of(other).load(std::memory_order_acquire);
      slowest_ = std::min(slowest_, std::max(finished, needed));
      if (finished < needed) {
        event = {&board_.progress_of(other), needed, UINT64_MAX, other};
        return true;
      }
    }
    board_.note_finished_by_all(slowest_);
    return false;
  }

  board& board_;
  Plan& plan_;
  std::uint32_t signature_;
  std::size_t index_ = 0;
  std::uint64_t slowest_ = 0;
  int next_rank_ = 0;
  step step_ = step::open;
};

template <class Plan>
routine run_on_board(const communicator& comm, const collective& call, Plan& plan) {
  board_rounds<Plan> rounds(*call.shared(), plan, call.signature());
  board_wait wait(engine_of(comm), call.site);
  for (board_event event{}; rounds.blocked_by(event);) {
    wait.expect(*call.shared(), event);
    co_await wait;
  }
}

/// Blocks until `event` has happened, and keeps the first failure. The caller holds the engine.
void block_until(engine& owner, const board& shared, const board_event& event, board_wait& wait,
                 std::exception_ptr& failure) noexcept;

/// Runs a plan to its end with no coroutine. Returns false, having done nothing, if there is no
/// board or it is not free.
template <class Plan>
[[gnu::always_inline]] inline bool try_blocking_on_board(const communicator& comm,
                                                         const collective_terms& terms,
                                                         call_site site, Plan plan) {
  // A rank that always arrives last never waits, but its other operations need progress too.
  constexpr std::uint64_t collectives_between_polls = 64;

  communicator_state& whole = access::state(comm);
  engine& owner = *whole.owner;
  std::exception_ptr failure;
  bool poll_is_due = false;
  {
    const engine::guard hold(owner);
    collective_state* state = whole.collectives.get();
    if (state == nullptr || !collective::can_take_board(*state)) return false;
    board_wait wait(owner, site);
    const collective call(comm, *state, wait, terms, collective::take_board{});
    board_rounds<Plan> rounds(*state->shared, plan, call.signature());
    for (board_event event{}; rounds.blocked_by(event);) {
      block_until(owner, *state->shared, event, wait, failure);
    }
    poll_is_due = call.sequence % collectives_between_polls == 0 || !state->queue.empty();
  }
  if (poll_is_due) [[unlikely]] {
    owner.progress();
  }
  if (failure) [[unlikely]] {
    std::rethrow_exception(failure);
  }
  return true;
}

inline void wait_or_throw(routine whole) {
  whole.wait();
  whole.await_resume();
}

}  // namespace onward::detail
