#pragma once

// What a rank's journal tells the referee. Ranks are those of the job. An operation's start is
// written before the operation starts, and its completion after it has completed.

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include <onward/detail/check.hpp>

#include "check/claims.hpp"
#include "check/findings.hpp"

namespace onward::detail::check {

struct moment {
  std::uint64_t operation = 0;  ///< Counted by each rank, in the order of their starts.
  site_id at = 0;
  std::uint32_t thread = 0;  ///< 0 unless threads may overlap.

  static auto fields(auto& m) { return std::tie(m.operation, m.at, m.thread); }
};

/// A receive of a claimed message starts twice: at the probe, and again with its signature.
struct message_start {
  moment when;
  message_role role{};
  std::uint64_t context = 0;
  int peer = any_source;
  int tag = any_tag;
  signature data;

  static auto fields(auto& m) { return std::tie(m.when, m.role, m.context, m.peer, m.tag, m.data); }
};

struct collective_start {
  static constexpr int no_root = -1;

  moment when;
  std::uint64_t context = 0;
  std::uint64_t sequence = 0;
  std::uint32_t size = 0;  ///< Of both groups, on an intercommunicator.
  std::uint8_t side = 0;   ///< 0, or for the groups of an intercommunicator 1 and 2.
  int root = no_root;
  std::string terms;
  /// By peer, or one entry for `everyone`.
  std::map<int, signature> gives;
  std::map<int, signature> takes;
  /// One-sided accesses that nothing orders with those of the collective's other ranks.
  std::vector<claim> accesses;

  static auto fields(auto& c) {
    return std::tie(c.when, c.context, c.sequence, c.size, c.side, c.root, c.terms, c.gives,
                    c.takes, c.accesses);
  }
};

enum class outcome : std::uint8_t {
  awaited,    ///< The program waited for just this, and had no other way to go on.
  noticed,    ///< It might have gone on otherwise, with other timing.
  unclear,    ///< The same, and it may have met another partner than the journal suggests.
  unawaited,  ///< The program has freed the request, or is ending with an error.
  withdrawn,  ///< It was cancelled or refused, and has no partner.
};

struct completion {
  moment when;
  outcome how{};
  /// Of a receive: what its wildcards stood for.
  int peer = 0;
  int tag = 0;

  static auto fields(auto& c) { return std::tie(c.when, c.how, c.peer, c.tag); }
};

/// MPI_Win_post.
struct exposure {
  std::uint64_t space = 0;
  std::vector<int> origins;

  static auto fields(auto& e) { return std::tie(e.space, e.origins); }
};

/// MPI_Win_complete, for one target.
struct access_end {
  std::uint64_t space = 0;
  std::vector<claim> accesses;

  static auto fields(auto& e) { return std::tie(e.space, e.accesses); }
};

/// A collective has failed, so the ranks may no longer count those on this context alike.
struct derailment {
  std::uint64_t context = 0;

  static auto fields(auto& d) { return std::tie(d.context); }
};

/// The referee is to compare nothing more.
struct resignation {
  std::string reason;

  static auto fields(auto& r) { return std::tie(r.reason); }
};

struct farewell {
  static auto fields(auto& /*f*/) { return std::tie(); }
};

/// A site or a pattern gets the next number of its rank.
using event = std::variant<site, pattern, message_start, collective_start, completion, exposure,
                           access_end, derailment, resignation, finding, farewell>;

}  // namespace onward::detail::check
