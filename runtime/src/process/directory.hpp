#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>

#include <onward/detail/peer_id.hpp>

#include "process/job_map.hpp"

namespace onward::detail {

/// A job's public number, from which its secret cannot be worked out.
std::uint64_t job_id_of(const job_secret& secret) noexcept;
/// That number as users see it, in messages and in `onward status`.
std::string job_id_text(std::uint64_t id);

/// A process, as every job names it.
struct process_name {
  std::uint64_t job = 0;
  std::int64_t rank = 0;

  // NOLINTNEXTLINE(modernize-use-nullptr): it takes the implicit comparison with 0 for a pointer.
  auto operator<=>(const process_name&) const = default;
  static auto fields(auto& n) { return std::tie(n.job, n.rank); }
};

/// What a process of another job needs in order to call this one. Whoever has one may do so.
struct process_card {
  process_name name;
  std::string addresses;
  std::string secret;

  static auto fields(auto& c) { return std::tie(c.name, c.addresses, c.secret); }
};

/// Where the ranks of a job leave their addresses for each other. A value can be read after the
/// fence that follows its put.
struct address_book {
  std::function<void(std::string_view key, std::string_view value)> put;
  std::function<std::string(int rank, std::string_view key)> get;
};

/// Every process that this one knows: its own job, and then those of other jobs as it meets them.
/// Entries are never removed. What concerns other jobs needs the engine's lock.
class directory {
 public:
  explicit directory(address_book addresses = {}) : addresses_(std::move(addresses)) {}
  explicit directory(job_map own, address_book addresses = {}) : directory(std::move(addresses)) {
    set_job(std::move(own));
  }
  /// Only publish() may come before this.
  void set_job(job_map own);

  [[nodiscard]] const job_map& job() const noexcept { return job_; }
  [[nodiscard]] peer_id self() const noexcept { return peer_id{job_.rank}; }
  [[nodiscard]] int size() const noexcept { return job_.size + static_cast<int>(others_.size()); }
  [[nodiscard]] bool in_job(peer_id peer) const noexcept { return index_of(peer) < job_.size; }

  [[nodiscard]] process_name name_of(peer_id peer) const noexcept;
  [[nodiscard]] std::optional<peer_id> find(const process_name& name) const noexcept;
  /// The id of a process of any job, which is new if the process is.
  peer_id add(const process_name& name);
  /// The same, and keeps how to reach it, if the card says.
  peer_id add(const process_card& card);
  [[nodiscard]] process_card own_card(std::string addresses) const;
  /// What a caller from another job must know to be heard by `peer`, which may be this process.
  [[nodiscard]] const job_secret& visitor_secret(peer_id peer) const noexcept;

  /// A process of another job has finished in good order, and all that it sent has arrived.
  void note_departure(peer_id peer) noexcept { others_[index_of(peer) - job_.size].left = true; }
  [[nodiscard]] bool has_left(peer_id peer) const noexcept {
    return !in_job(peer) && other(peer).left;
  }

  /// A process of another job shares no memory with this one, so it counts as a host of its own.
  [[nodiscard]] int host_of(peer_id peer) const noexcept;
  [[nodiscard]] bool on_this_host(peer_id peer) const noexcept {
    return host_of(peer) == host_of(self());
  }
  /// As in "rank 3 on node1".
  [[nodiscard]] std::string describe(peer_id peer) const;

  void publish(std::string_view key, std::string_view value) const { addresses_.put(key, value); }
  /// What a rank of this job has published. Throws std::runtime_error if it has not. For a
  /// process of another job, the addresses on its card.
  [[nodiscard]] std::string address_of(peer_id peer, std::string_view key) const;

 private:
  struct foreigner {
    process_name name;
    std::string addresses = {};
    job_secret secret{};
    bool left = false;
  };

  [[nodiscard]] const foreigner& other(peer_id peer) const noexcept {
    return others_[index_of(peer) - job_.size];
  }

  job_map job_;
  job_secret visitor_secret_{};
  std::uint64_t job_id_ = 0;
  address_book addresses_;
  std::deque<foreigner> others_;
  std::map<process_name, peer_id> ids_;
};

}  // namespace onward::detail
