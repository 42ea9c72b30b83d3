#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <onward/process_group.hpp>

#include "protocol/notices.hpp"

namespace onward::detail {

class communicator_table;
struct communicator_state;

/// Brings every failure and revocation to every survivor that it concerns.
///
/// Whoever learns of one tells the members that lie 1, 2, 4 and so on places ahead among those that
/// it believes alive. With each further failure it does so again, so the ring of nearest neighbours
/// always mends. A rank that is only cut off from one other counts as failed all the same, and is
/// told so: ranks can agree only if those that they have given up on take no more part.
class failure_news {
 public:
  explicit failure_news(communicator_table& table);

  /// In the order in which this rank learned of them.
  [[nodiscard]] std::span<const peer_id> failed() const noexcept { return failed_; }
  [[nodiscard]] bool is_revoked(std::uint64_t context) const { return revoked_.contains(context); }

  /// For a failure that no transport has reported, outside their polls. What the peer committed
  /// before it failed is still delivered, if it has reached this host. `dead` may be this rank.
  void declare_failed(peer_id dead, std::string_view cause);
  void revoke(std::uint64_t context, const process_group& members);

  /// From now on nothing is passed on: every survivor has come to the end of the job.
  void fall_silent() noexcept { silent_ = true; }
  /// The others have given up on this rank, which must now stop.
  std::function<void(const std::string& cause)> on_expelled;

 private:
  friend class communicator_table;

  void spread_failure(peer_id dead);
  /// A new communicator that is broken already may hold processes that no news has reached.
  void tell_newcomers(const communicator_state& comm);

  void on_failure_notice(std::string_view body);
  void on_revocation_notice(std::string_view body);
  void flood_failures(const process_group& among);
  void flood_revocation(std::uint64_t context);
  void flood(const process_group& among, notice_kind kind, const std::string& body);

  communicator_table& table_;
  std::vector<peer_id> failed_;
  std::map<std::uint64_t, process_group> revoked_;
  /// The program may free such a communicator at its first error, before the others have been told.
  std::map<std::uint64_t, process_group> broken_across_jobs_;
  bool flood_due_ = false;
  bool silent_ = false;
};

}  // namespace onward::detail
