#pragma once

// The rounds of a collective on a board. What to do in each round is up to a plan, which has:
//
//   int writer(), int reader()     One rank, or everyone. The reader may also be higher_ranks.
//   size_t rounds()                At least one.
//   size_t payload_size(round)     The most that any rank writes.
//   void write(round, payload)
//   void read(round, board)        It may throw, if it has only one round.
//   writes_parts                   Only if it has data for each rank apart, in board::part_of.
//                                  Its write() then gets the board.
//   void combine(operands, out)    Only if it meets in a tree, whose top its read() then takes.
//   bool any_order()               Then: whether the operands may be combined in any order.

#include <algorithm>
#include <cassert>
#include <cstddef>
#include <cstdint>

#include "collectives/board.hpp"
#include "collectives/record.hpp"
#include "engine/core_share.hpp"

namespace onward::detail {

inline constexpr int everyone = no_root;
/// Each rank reads what the ranks before it have written.
inline constexpr int higher_ranks = -2;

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

/// What a rank does about a missing stamp before it leaves the wait to the engine.
struct board_patience {
  int looks = 1;
  int yields = 0;  ///< In the whole collective.
  core_share* core = nullptr;
};

/// How far a plan has got.
class board_rounds {
 public:
  /// A rank that is `spoiled` posts poison in place of its payloads. It must be the only writer.
  board_rounds(board& shared, std::uint32_t signature, board_patience patience = {},
               bool spoiled = false) noexcept
      : board_(shared), patience_(patience), signature_(signature), poisoned_(spoiled) {}

  /// Goes as far as it can. Returns false when done, and true if it must wait for can_go_on().
  template <class Plan>
  bool blocked(Plan& plan) {
    while (index_ != plan.rounds()) {
      if (blocked_in_round(plan)) return true;
    }
    return false;
  }

  /// The same for the present round alone.
  template <class Plan>
  [[gnu::always_inline]] bool blocked_in_round(Plan& plan) {
    const int rank = board_.rank();
    const int writer = plan.writer();
    const int reader = plan.reader();
    const bool all_meet = writer == everyone && reader == everyone;
    if (step_ == step::open) {
      const bool lower_writes = writer == everyone ? reader != 0 : writer == 0;
      board_.open_round(plan.payload_size(index_), signature_,
                        all_meet && (in_parts<Plan> || board_.size() == 2), lower_writes);
      next_rank_ = 0;
      slowest_ = UINT64_MAX;
      step_ = step::write;
    }
    bool may_be_last = false;
    if (step_ == step::write) {
      const int only_reads = reader == higher_ranks ? board_.size() - 1 : reader;
      const bool writes = writer == everyone ? only_reads != rank : writer == rank;
      if (writes && !board_.has_room() && blocked_for_room()) return true;
      next_rank_ = writer == everyone ? 0 : writer;
      end_rank_ = reader == higher_ranks ? rank : writer == everyone ? board_.size() : writer + 1;
      step_ = in_tree<Plan> ? step::read_top : step::read;
      may_be_last = writes && post(plan, all_meet);
    }
    if (reader < 0 ? writer != rank : reader == rank) {
      const auto arrived = [this]() __attribute__((always_inline)) {
        return in_tree<Plan> ? has_top() : has_stamps();
      };
      if (!arrived()) {
        if (!soon(arrived)) return true;
      } else if (may_be_last) {
        board_.wake_all();
      }
      if (writer != everyone) poisoned_ = board_.is_poisoned(writer);
      try {
        if (!poisoned_) plan.read(index_, board_);
      } catch (...) {
        assert(plan.rounds() == 1);
        board_.close_round(all_meet);
        throw;
      }
      if (!all_meet && board_.size() == 2 && end_rank_ != 0) board_.note_peer_has_posted();
    }
    board_.close_round(all_meet);
    step_ = step::open;
    ++index_;
    return false;
  }

  /// Only between a blocked() that returned true and the next.
  bool can_go_on() noexcept {
    return step_ == step::write ? find_room() : step_ == step::read ? has_stamps() : has_top();
  }
  /// Whom it waits for then.
  [[nodiscard]] peer_id laggard() const noexcept {
    if (step_ == step::write) return board_.peer_at(std::min(next_rank_, board_.size() - 1));
    for (int rank = next_rank_; rank != end_rank_; ++rank) {
      if (!board_.has_posted(rank)) return board_.peer_at(rank);
    }
    return peer_id::any;
  }

  /// Whether the writer could not make its data, which the readers have then not taken.
  [[nodiscard]] bool poisoned() const noexcept { return poisoned_; }
  void lose_patience() noexcept { patience_ = {}; }

 private:
  enum class step : std::uint8_t { open, write, read, read_top };

  template <class Plan>
  static constexpr bool in_parts = requires {
    Plan::writes_parts;
  };
  template <class Plan>
  static constexpr bool in_tree = requires {
    &Plan::combine;
  };

  /// Returns whether the caller must wake the others if it finds that all have posted.
  template <class Plan>
  [[gnu::always_inline]] bool post(Plan& plan, bool all_meet) noexcept {
    if constexpr (in_parts<Plan>) {
      plan.write(index_, board_);
    } else if (!poisoned_) {
      plan.write(index_, board_.payload_of(board_.rank()));
    }
    board_.post(poisoned_);
    if constexpr (in_tree<Plan>) {
      board_.climb(plan.any_order(),
                   [&](auto operands, std::byte* out) { plan.combine(operands, out); });
    } else if (all_meet && board_.size() == 2) {
      board_.wake(board_.rank() ^ 1);
    } else if (all_meet) {
      // Nobody can go on before the last has posted. Of ranks that post and then fence, at least
      // one sees every stamp at its first look.
      ordering::full_fence();
      return true;
    } else {
      plan.reader() < 0 ? board_.wake_all() : board_.wake(plan.reader());
    }
    return false;
  }

  [[gnu::always_inline]] bool has_stamps() noexcept {
    for (; next_rank_ != end_rank_; ++next_rank_) {
      if (next_rank_ != board_.rank() && !board_.has_posted(next_rank_)) return false;
    }
    return true;
  }
  [[nodiscard]] bool has_top() const noexcept { return board_.top_is_posted(); }

  bool find_room() noexcept {
    for (; next_rank_ != board_.size(); ++next_rank_) {
      const std::uint64_t finished = board_.progress_of(next_rank_);
      if (finished < board_.round_to_outlive()) return false;
      slowest_ = std::min(slowest_, finished);
    }
    return true;
  }
  [[gnu::always_inline]] bool blocked_for_room() noexcept {
    const bool found = find_room() || soon([this] { return find_room(); });
    found ? board_.note_finished_by_all(slowest_) : board_.ask_for_room();
    return !found;
  }

  /// After a look in vain.
  template <class Test>
  [[nodiscard, gnu::always_inline]] bool soon(Test holds) noexcept {
    int left = patience_.looks;
    do {
      if (--left > 0) {
        relax();
      } else if (patience_.yields == 0 || !patience_.core->try_yield()) {
        return false;
      } else {
        --patience_.yields;
      }
    } while (!holds());
    return true;
  }

  board& board_;
  board_patience patience_;
  std::uint32_t signature_;
  bool poisoned_;
  step step_ = step::open;
  std::size_t index_ = 0;
  std::uint64_t slowest_ = 0;
  int next_rank_ = 0;
  int end_rank_ = 0;
};

}  // namespace onward::detail
