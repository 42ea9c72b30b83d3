#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "check/glossary.hpp"

namespace onward::detail::check {

/// The start of an operation.
struct milestone {
  int rank;
  moment when;
  /// How many waits its rank had made before it.
  std::uint64_t position;
};

/// What an operation would have to wait for, if MPI buffered nothing.
struct dependency {
  enum class kind_t : std::uint8_t { standard_send, collective, inherent };

  kind_t kind = kind_t::inherent;
  /// Whether `starts` is complete.
  bool known = false;
  /// The partner may have been another.
  bool unclear = false;
  std::vector<milestone> starts;
  std::size_t reached = 0;  // How many of them the replay has passed.
};

/// Finds reliance on buffering without touching the program. It runs the ranks' waits again, behind
/// the real job, with every send synchronous and every collective a barrier. Each rank then waits
/// for one other at a time, so a deadlock is a simple cycle. That is reported, if no rank in it had
/// a choice; then one of its sends is buffered after all, and the replay goes on.
class replay {
 public:
  replay(const glossary& names, reporter& out) : names_(names), out_(out), lanes_(names.ranks()) {}

  [[nodiscard]] milestone start(int rank, const moment& when) const {
    return {rank, when, lanes_[rank].passed + lanes_[rank].waits.size()};
  }
  void wait(int rank, const completion& end, std::shared_ptr<dependency> needs);
  /// Goes as far as is known. With `to_the_end`, waits that have no partner count as over.
  void advance(bool to_the_end = false);

 private:
  struct pending_wait {
    moment when;
    bool certain;
    std::shared_ptr<dependency> needs;
  };
  struct lane {
    std::deque<pending_wait> waits;
    std::uint64_t passed = 0;
    std::uint64_t stalled_in = 0;  // The round in which it met something unknown.
    bool on_path = false;
  };

  void chase(int rank, bool force);
  const milestone* first_unreached(dependency& needs) const;
  void break_cycle(std::span<const milestone> cycle);
  void pass(int rank);

  const glossary& names_;
  reporter& out_;
  std::vector<lane> lanes_;
  std::size_t held_ = 0;
  std::uint64_t round_ = 0;
};

}  // namespace onward::detail::check
