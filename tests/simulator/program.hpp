#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include <onward/message.hpp>

#include "simulator/dice.hpp"

namespace onward::simulator {

enum class action : std::uint8_t {
  // These start an operation, and go on.
  send,
  receive,
  barrier,
  broadcast,
  allreduce,
  alltoall,
  // These block until a message matches.
  peek,
  claim_and_return,   ///< Takes it out of matching, and gives it back at once.
  claim_and_receive,  ///< Takes it out of matching, starts its receive, and goes on.
  // These refer to earlier instructions.
  cancel,
  wait_all,
  wait_any,
  // The rank leaves the runtime until the others can do nothing more without it.
  compute,  ///< Its engine is driven meanwhile, as by the progress thread.
  freeze,   ///< Its engine is not.
};

struct instruction {
  action what{};
  int group = 0;  ///< The communicator, in program::groups.
  int peer = 0;   ///< In that communicator; the root of a broadcast.
  int tag = 0;
  std::size_t size = 0;
  completion level = completion::committed;
  bool strided = false;
  std::vector<std::size_t> targets = {};

  [[nodiscard]] bool seeks_message() const noexcept {
    return what == action::receive || (what >= action::peek && what <= action::claim_and_receive);
  }
};

/// Chances are in percent.
struct program_options {
  int ranks = 4;
  int length = 40;               ///< In messages and collectives.
  std::size_t large_size = 900;  ///< Choose it so that some messages take a rendezvous.
  int wildcard_chance = 15;
  int cancel_chance = 5;
  int collective_chance = 0;
  int mistake_chance = 0;  ///< That a call is left out, or gets another tag, root or kind.
};

struct program {
  /// The job ranks in each communicator. The first is the world.
  std::vector<std::vector<int>> groups;
  /// One for each rank. Each ends by waiting for all that it started.
  std::vector<std::vector<instruction>> scripts;

  /// With no wildcards, cancels or mistakes it is sure to finish. With them it may deadlock, and a
  /// message may be truncated or never received.
  static program random(dice& choose, const program_options& options);

  [[nodiscard]] int ranks() const noexcept { return static_cast<int>(scripts.size()); }
  [[nodiscard]] std::string listing() const;
};

}  // namespace onward::simulator
