#pragma once

// The rounds of a collective on a board. What to do in each round is up to a plan, which has:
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

#include "collectives/collective.hpp"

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

/// Waits for an event, or for the communicator to break.
class board_wait final : public condition {
 public:
  board_wait(const communicator& comm, call_site site) noexcept
      : condition(engine_of(comm), peer_id::any), comm_(state_of(comm)) {
    set_site(site);
  }
  ~board_wait() { settle(); }

  /// Before each use.
  void expect(const board& shared, const board_event& event) noexcept {
    event_ = event;
    peer_ = shared.peer_at(event.rank);
    continuation_ = nullptr;
    phase_.store(phase_t::fresh, std::memory_order_relaxed);
  }
  bool test() noexcept override { return event_.happened() || comm_.is_broken(); }

  /// For a caller that holds the engine.
  void block_outside_engine() noexcept {
    engine_->lock().leave();
    wait();
    engine_->lock().enter();
  }
  /// After each use: throws unless the event has happened.
  void require_success(collective_kind kind) const {
    if (!event_.happened()) throw comm_.breakage(name_of(kind));
  }

 private:
  const communicator_state& comm_;
  board_event event_{};
};

/// How far a plan has got.
class board_rounds {
 public:
  /// Before it gives up on a stamp, it looks at it `looks` times, and uses what is left of
  /// `yields`.
  board_rounds(board& shared, std::uint32_t signature, int looks = 1, int yields = 0) noexcept
      : board_(shared), signature_(signature), looks_(looks), yields_(yields) {}

  /// Goes as far as it can. Returns false when done, and true if it needs awaited() to happen,
  /// which it takes for granted in the next call.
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

}  // namespace onward::detail
