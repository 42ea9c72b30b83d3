#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "communicator/table.hpp"
#include "simulator/dice.hpp"
#include "simulator/fabric.hpp"

namespace onward::simulator {

/// Many real engines in one thread, which take turns in a seeded order. Nothing here may block:
/// start operations, run the cluster, and look at done(). Operations must be done before they are
/// destroyed; abandon() sees to that after a run that got stuck.
class cluster {
 public:
  /// `wires` outlives the cluster. Ranks are dealt to `hosts` hosts in blocks. The job
  /// has `absent` more ranks, which never run.
  cluster(int size, fabric& wires, std::uint64_t seed, const detail::protocol_limits& limits = {},
          int hosts = 1, int absent = 0);
  ~cluster();

  [[nodiscard]] int size() const noexcept { return static_cast<int>(members_.size()); }
  detail::communicator_table& table(int rank) noexcept;
  detail::message_engine& engine(int rank) noexcept { return table(rank).owner(); }
  const communicator& world(int rank) noexcept { return table(rank).world(); }

  /// A frozen rank gets no turn, like a process that is stopped, or away with no progress thread.
  void freeze(int rank) noexcept;
  void thaw(int rank) noexcept;
  [[nodiscard]] bool frozen(int rank) const noexcept;

  /// What the control plane of `watcher` does when the rank that it watches has gone.
  void find_dead(int watcher, int dead);

  /// A rank's own code, called after each turn of its engine. Returns whether it did anything.
  std::function<bool(int rank)> application;

  /// Gives most ranks a turn, and the fabric a tick. Returns false once nothing more can happen.
  /// In a large job, ranks that have nothing to do rest until they get a frame or all come to rest.
  bool step();
  /// Steps until then. Throws std::runtime_error if that takes so long that it never will.
  void settle();

  /// Fails or cancels whatever `pending` still waits for, by telling each rank that its peers
  /// are dead. Call it after settle(); the cluster is of no use afterwards.
  void abandon(const std::vector<operation*>& pending);

  /// The engines' fatal errors and the fabric's complaints. A sound run has none.
  [[nodiscard]] std::vector<std::string> complaints() const;

 private:
  struct member;

  bool take_turn(member& rank);
  void wake(member& rank);

  fabric& fabric_;
  dice dice_;
  std::vector<std::unique_ptr<member>> members_;
  std::vector<member*> awake_;
  std::vector<std::string> fatal_errors_;
};

}  // namespace onward::simulator
