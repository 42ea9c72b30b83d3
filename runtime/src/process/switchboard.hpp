#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "process/address.hpp"
#include "process/directory.hpp"
#include "process/handshake.hpp"
#include "process/listeners.hpp"
#include "process/socket.hpp"
#include "support/unique_fd.hpp"

namespace onward::detail::net {

/// Listens, dials, and hands over exactly one proven connection for each pair of ranks, even when
/// both dial at once. It never blocks and has no thread: poll it when its descriptor is readable.
///
/// A job on one host listens and connects on loopback alone. A dial fails only once every address
/// has refused or stayed silent for ONWARD_TCP_TIMEOUT. One that reaches the peer's kernel waits
/// for ever, since the rank may just be stopped.
///
/// For service::visit its peers are the processes of other jobs instead. A caller then proves that
/// it has this process's card, and enters the directory by the name that it gives.
class switchboard {
 public:
  /// Called from within poll(). Both may call dial().
  class client {
   public:
    /// The socket is nonblocking, with TCP_NODELAY, and keep_alive() if the peer is on another
    /// host.
    virtual void on_connected(peer_id peer, unique_fd socket) = 0;
    /// `cause` names the peer's host, and lists each address that was tried with its outcome.
    virtual void on_unreachable(peer_id peer, const std::string& cause) = 0;

   protected:
    ~client() = default;
  };

  /// Starts listening. `peers` must outlive it. Throws onward::error with the cause and the cure.
  switchboard(directory& peers, service purpose);

  /// Where it listens, as bytes to publish through the launcher.
  [[nodiscard]] const std::string& addresses() const noexcept { return addresses_; }

  /// Connects to `peer`, which published `addresses`, unless that is done or under way.
  void dial(peer_id peer, std::string_view addresses);

  /// Returns whether it called the client.
  bool poll(client& owner);
  /// Readable whenever poll() has something to do.
  [[nodiscard]] int descriptor() const noexcept { return events_.get(); }

  /// Whether a rank that has called is still being checked. It may count itself connected already.
  [[nodiscard]] bool answering() const noexcept;

  /// How far the dial to `peer` has come, for a report; empty if there is none.
  [[nodiscard]] std::string progress_of(peer_id peer) const;

 private:
  static constexpr clock::time_point never = clock::time_point::max();
  static constexpr std::size_t inbound = SIZE_MAX;

  /// One address of a peer that is being dialled.
  struct candidate {
    endpoint where;
    clock::time_point due = never;  // When to try it next.
    bool given_up = false;
    int retries = 0;
    std::string outcome = "not tried yet";
  };

  /// A connection that has not been handed over yet.
  struct call {
    enum class stage : std::uint8_t { connecting, proving, awaiting_verdict };

    unique_fd socket;
    handshake proof;
    std::size_t candidate;  // Its index, or `inbound`.
    stage step;
    clock::time_point began;
    peer_id peer = peer_id::any;  // Until a caller has introduced itself.

    [[nodiscard]] bool stranger() const noexcept {
      return candidate == inbound && !proof.introduced();
    }
  };
  using call_table = std::map<std::uint64_t, call>;  // The oldest first.
  using call_ref = call_table::iterator;

  bool watch(int operation, int fd, std::uint32_t events, std::uint64_t id) noexcept;
  [[nodiscard]] bool remote(peer_id peer) const noexcept;
  [[nodiscard]] bool between_jobs() const noexcept { return purpose_ == service::visit; }
  [[nodiscard]] const job_secret& secret_of(peer_id acceptor) const noexcept;
  [[nodiscard]] bool chooses_with(peer_id peer) const noexcept;
  std::optional<peer_id> identify(const handshake& proof);

  void answer(int listener, client& owner);
  void refuse_for_lack_of_descriptors(int listener);
  bool drop_oldest_stranger();
  void place(peer_id peer, std::size_t index);

  void advance(call_ref at, client& owner);
  void finish_connecting(call_ref at);
  void read_handshake(call_ref at, client& owner);
  void settle(call_ref at, client& owner);
  void read_verdict(call_ref at, client& owner);
  bool speak(call_ref at);
  void hand_over(call_ref at, client& owner);

  call_ref drop(call_ref at);
  void hung_up(call_ref at);
  void end_call(call_ref at, std::string outcome, clock::duration retry_after = {});
  void give_up(peer_id peer, candidate& failed);
  void run_deadlines(client& owner);

  directory& peers_;
  const job_map& map_;
  service purpose_;
  std::chrono::seconds limit_;
  unique_fd events_;
  alarm alarm_;
  unique_fd spare_;  // Given up for a moment to turn a caller away when descriptors have run out.
  listeners listeners_;
  std::string addresses_;

  std::set<peer_id> connected_;
  std::map<peer_id, std::vector<candidate>> dials_;
  call_table calls_;
  std::uint64_t next_id_ = 0;  // Lower ids stand for the listeners and the alarm.
  bool reported_ = false;
  bool noted_limit_ = false;
};

}  // namespace onward::detail::net
