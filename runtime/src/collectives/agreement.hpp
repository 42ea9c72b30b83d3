#pragma once

// Agreement among the survivors of a group, whoever fails meanwhile.
//
// The coordinator is the first member not known to have failed. Each member sends it a ballot, with
// its vote and the last decision that it holds; and sends another whenever the coordinator changes,
// even if its own call is over. With a ballot from every survivor, the coordinator repeats a
// decision that one of them holds already, or else makes a new one. A member hears nothing more
// from a rank once it has given up on it, so no decision of an old coordinator can arrive after
// that ballot.
//
// A decision takes two hops, and work in proportion to the group at the coordinator.

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "communicator/table.hpp"
#include "engine/condition.hpp"

namespace onward::detail {

struct decision {
  std::uint64_t number = 0;          // Agreements on one context are numbered from 1.
  std::vector<std::uint32_t> flags;  // The and of each side's votes.
  std::vector<process_name> failed;
  bool new_failure = false;
  std::uint64_t fresh_context = 0;

  static auto fields(auto& d) {
    return std::tie(d.number, d.flags, d.failed, d.new_failure, d.fresh_context);
  }
};

struct vote {
  int side = 0;  // Which group of an intercommunicator it comes from.
  std::uint32_t flags = 0;
  std::vector<process_name> acknowledged;

  static auto fields(auto& v) { return std::tie(v.side, v.flags, v.acknowledged); }
};

/// One rank's part in the agreements of all its communicators. It needs the engine's lock.
class agreements {
 public:
  /// Waits for the decision. Those on one context are decided in the order in which they were made.
  class call final : public condition {
   public:
    call(agreements& all, std::uint64_t context, const process_group& members, vote own);
    /// Only a rank that is leaving its job may give up on a call.
    ~call();

    bool test() noexcept override { return outcome.has_value(); }

    std::optional<decision> outcome;

   private:
    friend class agreements;
    std::deque<call*>& queue_;
    vote own_;
  };

  explicit agreements(communicator_table& table);

 private:
  struct ballot {
    std::uint64_t context = 0;
    decision last;
    std::vector<vote> next;  // One vote, or none if the rank is in no call.
    std::vector<process_name> failed;

    static auto fields(auto& b) { return std::tie(b.context, b.last, b.next, b.failed); }
  };
  struct announcement {
    std::uint64_t context = 0;
    decision made;

    static auto fields(auto& a) { return std::tie(a.context, a.made); }
  };
  /// It outlives its communicator, as a new coordinator may still ask for the last decision.
  struct series {
    process_group members;  // Empty until this rank's first call.
    decision last;
    std::deque<call*> calls;
    std::map<peer_id, ballot> ballots;
    peer_id ballot_went_to = peer_id::any;
    std::uint64_t voted_in = 0;
  };

  void on_ballot(peer_id from, std::string_view body);
  void on_announcement(std::string_view body);
  void advance(std::uint64_t context);
  void send_ballot(std::uint64_t context, series& each, peer_id coordinator);
  bool try_to_decide(series& each);
  [[nodiscard]] decision count_votes(const series& each) const;
  void announce(std::uint64_t context, series& each);
  void adopt(series& each, decision made);
  void learn(const std::vector<process_name>& failed);
  [[nodiscard]] std::vector<process_name> failed_among(const process_group& members) const;
  [[nodiscard]] bool alive(peer_id peer) const noexcept;

  communicator_table& table_;
  std::map<std::uint64_t, series> series_;
};

}  // namespace onward::detail
