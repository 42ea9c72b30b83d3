#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "simulator/cluster.hpp"
#include "simulator/program.hpp"

namespace onward::simulator {

/// A count of the things that have happened, on any rank.
using moment = std::uint64_t;
inline constexpr moment never = UINT64_MAX;

/// What became of one instruction.
struct outcome {
  moment started = never;
  moment done = never;
  moment cancel_asked = never;
  std::error_code error;
  std::optional<status> probed;    ///< What its probe found.
  std::optional<status> received;  ///< What its receive returned.
  /// A receive's whole buffer, as it was the moment that it was done.
  std::vector<std::byte> memory;
};

/// A moment at which nothing more could happen without the frozen ranks.
struct lull {
  moment when;
  std::vector<bool> frozen;
};

struct history {
  std::vector<std::vector<outcome>> outcomes;  // As program::scripts.
  std::vector<lull> lulls;                     // The last has no rank frozen.
  bool finished = false;                       // If not, it deadlocked.
};

/// The byte at `offset` of what this instruction of this rank sends.
std::byte payload(int rank, std::size_t index, std::size_t offset) noexcept;
/// What a receive buffer holds beforehand.
inline constexpr std::byte untouched{0xee};

/// Runs a program on a cluster, and records what happened without judging it.
class execution {
 public:
  /// Both outlive it.
  execution(const program& code, cluster& job, std::uint64_t seed);
  /// Abandons the cluster if operations are pending.
  ~execution();

  const history& run();

  /// Called between steps; `lull` says that nothing more can happen until ranks come back.
  std::function<void(bool lull)> observer;

  enum class phase : std::uint8_t { running, away, blocked, finished };
  struct position {
    phase now = phase::running;
    std::size_t next = 0;  // In its script: the instruction that it is blocked on, if it is.
    std::vector<operation*> awaited;
    bool any = false;
  };
  [[nodiscard]] const position& position_of(int rank) const noexcept { return positions_[rank]; }
  [[nodiscard]] const history& so_far() const noexcept { return history_; }

 private:
  struct slot;

  bool take_turn(int rank);
  /// Returns whether the script may go on to the next instruction.
  bool perform(int rank, std::size_t index);
  void start(int rank, std::size_t index);
  bool look(int rank, std::size_t index);
  bool block_on(int rank, std::vector<operation*> operations, bool any);
  void record_completions(int rank);
  bool end_lull();

  const program& code_;
  cluster& job_;
  dice dice_;
  moment now_ = 0;
  history history_;
  std::vector<position> positions_;
  // For each rank:
  std::vector<std::vector<communicator>> communicators_;
  std::vector<std::vector<std::unique_ptr<slot>>> slots_;
  std::vector<std::vector<std::size_t>> in_flight_;
};

}  // namespace onward::simulator
