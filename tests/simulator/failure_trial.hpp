#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include <onward/window.hpp>

#include "simulator/blocking_call.hpp"
#include "simulator/cluster.hpp"
#include "simulator/host_fabric.hpp"
#include "simulator/planned_call.hpp"

namespace onward::simulator {

struct fault {
  int step;
  int rank;
  int other;  ///< The far end of a link to cut; or `rank`, to kill it.
};

struct failure_setup {
  int ranks;
  bool on_board;            ///< Warmed up, and mostly on one host. Otherwise on any number.
  bool messages_in_memory;  ///< See host_fabric.
};

/// Every rank makes the planned calls, each in the blocking form or as a coroutine, as the seed
/// says. After every few it agrees on whether they went well, and if not it shrinks its
/// communicator. The test fails if a call succeeds with wrong data, a rank hangs, or survivors
/// disagree.
class failure_trial {
 public:
  failure_trial(std::uint64_t seed, const failure_setup& setup, std::vector<planned_call> plan);
  failure_trial(const failure_trial&) = delete;
  failure_trial& operator=(const failure_trial&) = delete;
  ~failure_trial();

  /// Returns the number of steps that it took.
  int run(const std::vector<fault>& faults);

  /// The reduction throws on this rank, where it is the user's own.
  std::optional<int> thrower;
  int failed_calls = 0;
  int failed_blocking_calls = 0;
  int sends_at_once = 0;

 private:
  struct rank_state {
    std::deque<window> windows;
    std::optional<routine> work;
    blocking_call* blocked = nullptr;
    words decisions;
    bool dead = false;
  };

  [[nodiscard]] int size() const { return job_.size(); }
  bool suspects(int rank, int other);
  void kill(int rank);
  void expel(int rank);
  void strike(const fault& what);
  bool watch(int rank);
  bool expel_one();
  void check_the_end();
  void note_communicator(const communicator& made);
  [[nodiscard]] reduction sum_for(int rank) const;

  static routine program(communicator comm, failure_trial& t);
  static routine one_call(const communicator& comm, failure_trial& t, int serial);
  static routine move_data(const communicator& comm, failure_trial& t, int serial);
  static routine use_window(const communicator& comm, failure_trial& t, int serial);

  dice choose_;
  fake_options wiring_;
  host_fabric fabric_;
  cluster job_;
  std::vector<planned_call> plan_;
  bool revokes_;
  std::set<int> cut_ends_;
  std::map<std::uint64_t, std::vector<int>> members_by_context_;
  std::deque<rank_state> ranks_;
};

}  // namespace onward::simulator
