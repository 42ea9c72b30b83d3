#pragma once

// Carries out a collective on a board. What to do in each round is up to a plan, which has:
//
//   int writer(), int reader()     One rank, or everyone.
//   size_t rounds()                At least one.
//   size_t payload_size(round)     The most that any rank writes.
//   void write(round, payload)
//   void read(round, board)
//   writes_parts                   Only if it has data for each rank apart, in board::part_of.
//                                  Its write() then gets the board.

#include <sched.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>

#include "collectives/collective.hpp"
#include "engine/engine.hpp"

namespace onward::detail {

inline constexpr int everyone = no_root;

/// `size` bytes, in pieces of at most `piece`. No bytes make one empty piece. They run from the
/// end, which a program has most likely just written, to the front, which it will read first.
struct pieces {
  std::size_t size;
  std::size_t piece;

  [[nodiscard]] std::size_t count() const noexcept {
    return size <= piece ? 1 : (size + piece - 1) / piece;
  }
  [[nodiscard]] std::size_t offset(std::size_t index) const noexcept {
    return (count() - 1 - index) * piece;
  }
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

  /// For a caller that holds the engine. It keeps the first failure in `failure`.
  void block_outside_engine(std::exception_ptr& failure) noexcept {
    engine_->lock().leave();
    wait();
    engine_->lock().enter();
    if (failed() && !failure) failure = std::make_exception_ptr(error());
  }

 private:
  board_event event_{};
};

/// How far a plan has got.
class board_rounds {
 public:
  /// Before it gives up on a stamp, it looks at it `looks` times, and uses what is left of
  /// `yields`.
  board_rounds(board& shared, std::uint32_t signature, int looks = 1, int yields = 0) noexcept
      : board_(shared), signature_(signature), looks_(looks), yields_(yields) {}

  /// Goes as far as it can. Returns false when done, and true if it needs awaited() to happen.
  /// It does not look at that rank again in this step, so a rank that has failed is passed over.
  template <class Plan>
  bool blocked(Plan& plan) noexcept {
    for (; index_ < plan.rounds(); ++index_) {
      if (blocked_in_round(plan)) return true;
    }
    return false;
  }

  /// The same for the present round alone.
  template <class Plan>
  [[gnu::always_inline]] bool blocked_in_round(Plan& plan) noexcept {
    const int rank = board_.rank();
    const int writer = plan.writer();
    const int reader = plan.reader();
    const bool all_meet = writer == everyone && reader == everyone;
    constexpr bool in_parts = requires { Plan::writes_parts; };
    if (step_ == step::open) {
      board_.open_round(plan.payload_size(index_), signature_,
                        all_meet && (in_parts || board_.size() == 2));
      next_rank_ = 0;
      slowest_ = UINT64_MAX;
      step_ = step::write;
    }
    if (step_ == step::write) {
      if (writer == everyone ? reader != rank : writer == rank) {
        if (!board_.has_room() && blocked_for_room()) return true;
        if constexpr (in_parts) {
          plan.write(index_, board_);
        } else {
          plan.write(index_, board_.payload_of(rank));
        }
        board_.post();
        reader == everyone ? board_.wake_all() : board_.wake(reader);
      }
      next_rank_ = writer == everyone ? 0 : writer;
      step_ = step::read;
    }
    if (reader == everyone ? writer != rank : reader == rank) {
      for (const int end = writer == everyone ? board_.size() : writer + 1; next_rank_ < end;) {
        const int other = next_rank_++;
        if (other != rank && !soon(stamp_event(other))) return true;
      }
      plan.read(index_, board_);
    }
    board_.close_round(all_meet);
    step_ = step::open;
    return false;
  }

  [[nodiscard]] board_event awaited() const noexcept {
    return step_ == step::write ? room_event(next_rank_ - 1) : stamp_event(next_rank_ - 1);
  }

 private:
  enum class step : std::uint8_t { open, write, read };

  [[nodiscard]] board_event stamp_event(int rank) const noexcept {
    return {&board_.stamp_of(rank), board_.stamp(), board_.stamp(), rank};
  }
  [[nodiscard]] board_event room_event(int rank) const noexcept {
    return {&board_.progress_of(rank), board_.round_to_outlive(), UINT64_MAX, rank};
  }
  [[nodiscard, gnu::always_inline]] bool soon(const board_event& event) noexcept {
    for (int left = looks_; !event.happened();) {
      if (--left > 0) {
        relax();
        continue;
      }
      if (yields_ == 0) return false;
      --yields_;
      ::sched_yield();
    }
    return true;
  }

  [[gnu::always_inline]] bool blocked_for_room() noexcept {
    while (next_rank_ < board_.size()) {
      const board_event event = room_event(next_rank_++);
      const bool passed = soon(event);
      slowest_ = std::min(slowest_, passed ? event.word->load() : event.least);
      if (!passed) return true;
    }
    board_.note_finished_by_all(slowest_);
    return false;
  }

  board& board_;
  std::uint32_t signature_;
  int looks_;
  int yields_;
  std::size_t index_ = 0;
  std::uint64_t slowest_ = 0;
  int next_rank_ = 0;
  step step_ = step::open;
};

template <class Plan>
routine run_on_board(const communicator& comm, const collective& call, Plan& plan) {
  board_rounds rounds(*call.shared(), call.signature());
  board_wait wait(engine_of(comm), call.site);
  while (rounds.blocked(plan)) {
    wait.expect(*call.shared(), rounds.awaited());
    co_await wait;
  }
}

/// The rest of a blocking collective, with a record for diagnosis. The caller holds the engine.
template <class Plan>
[[gnu::noinline]] void finish_on_board(const communicator& comm, collective_terms terms,
                                       call_site site, board_rounds rounds, bool stuck, Plan plan) {
  collective_state& state = *access::state(comm).collectives;
  board_wait wait(state.owner, site);
  const collective call(comm, state, wait, terms, collective::take_board{});
  std::exception_ptr failure;
  for (; stuck || rounds.blocked(plan); stuck = false) {
    wait.expect(*state.shared, rounds.awaited());
    wait.block_outside_engine(failure);
  }
  if (failure) std::rethrow_exception(failure);
}

/// Runs a plan to its end with no coroutine. Returns false, having done nothing, if there is no
/// board or it is not free.
template <class Plan>
[[gnu::always_inline]] inline bool try_blocking_on_board(const communicator& comm,
                                                         const collective_terms& terms,
                                                         call_site site, Plan plan) {
  // A peer that has a core answers sooner than the engine can go round its sources.
  constexpr int looks_with_a_core = 128;
  // One that shares this core mostly answers within a turn or two. Each turn starts with a cold
  // TLB, so a visit to the engine's pages would cost half as much again.
  constexpr int yields_in_a_crowd = 3;
  // A rank that never has to wait must still advance its other operations.
  constexpr std::uint64_t collectives_between_polls = 64;

  communicator_state& whole = access::state(comm);
  engine& owner = *whole.owner;
  {
    const engine::guard hold(owner);
    collective_state* state = whole.collectives.get();
    if (state == nullptr || !collective::can_take_board(*state)) return false;
    const std::uint64_t sequence = state->started;
    const bool crowded = owner.map().crowded;
    board_rounds rounds(*state->shared, signature_of(terms.kind, sequence, terms.digest()),
                        crowded ? 1 : looks_with_a_core,
                        crowded && owner.lock().biased() ? yields_in_a_crowd : 0);
    const bool single = plan.rounds() == 1;
    if (!single || rounds.blocked_in_round(plan)) {
      finish_on_board(comm, terms, site, rounds, single, plan);
      return true;
    }
    // Nothing else has run meanwhile, so this one never had to appear as pending.
    ++state->started;
    ++state->finished;
    state->log->add_finished({whole.context, sequence, terms.size, site, terms.root, terms.kind});
    if (sequence % collectives_between_polls != 0) return true;
  }
  owner.progress();
  return true;
}

inline void wait_or_throw(routine whole) {
  whole.wait();
  whole.await_resume();
}

}  // namespace onward::detail
