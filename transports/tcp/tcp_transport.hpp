#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "process/switchboard.hpp"
#include "support/mapping.hpp"
#include "tcp/connection.hpp"
#include "tcp/io_driver.hpp"
#include "tcp/spin_set.hpp"
#include "transport/transport.hpp"

namespace onward::detail::tcp {

class tcp_transport final : public transport, net::switchboard::client {
 public:
  /// It serves this job for service::data, and all others for service::visit.
  tcp_transport(directory& peers, net::service purpose);

  [[nodiscard]] const std::string& addresses() const noexcept { return switchboard_.addresses(); }

  [[nodiscard]] std::string_view name() const noexcept override { return "tcp"; }
  [[nodiscard]] bool serves(peer_id peer) const noexcept override {
    return peers_.in_job(peer) != between_jobs_;
  }
  channel& channel_to(peer_id peer) override;
  bool poll() noexcept override;
  void arm() noexcept override;
  void disarm() noexcept override;
  [[nodiscard]] int descriptor() const noexcept override { return driver_->descriptor(); }
  void close() noexcept override;
  [[nodiscard]] bool closed() const noexcept override {
    return closing_ && open_count_ == 0 && !switchboard_.answering();
  }

  // For the connections.

  [[nodiscard]] bool polling() const noexcept { return polling_; }
  [[nodiscard]] std::uint64_t polls() const noexcept { return polls_; }
  /// Has the next poll, or the end of this one, write its outbox and report what was committed.
  void enlist(connection& link) noexcept;
  /// The same, and wakes a sleeper to make that poll.
  void enlist_urgently(connection& link) noexcept;
  void write_now(connection& link) noexcept;
  /// Closes its socket and forgets its output, without a word to the sink.
  void end(connection& link) noexcept;
  [[nodiscard]] std::string describe_dial(peer_id peer) const;

 private:
  /// The driver's slots. Connections follow in the order of `connections_`.
  enum : std::uint32_t { switchboard_slot, alarm_slot, first_connection_slot };

  void on_connected(peer_id peer, unique_fd socket) override;
  void on_unreachable(peer_id peer, const std::string& cause) override;
  connection& connection_to(peer_id peer);

  void gather_ready() noexcept;
  void read(std::span<connection* const> links) noexcept;
  bool take_input(connection& link, const io_request& request) noexcept;
  void serve_listed() noexcept;
  void write(std::span<connection* const> links) noexcept;
  void report(connection& link) noexcept;

  void rewatch(connection& link) noexcept;
  void follow_spin_set() noexcept;
  void check_silence() noexcept;
  void wake_sleeper() noexcept;
  void leave(connection& link) noexcept;
  void fail(connection& link, const std::string& cause) noexcept;

  directory& peers_;
  bool between_jobs_;
  std::chrono::seconds silence_limit_;
  net::switchboard switchboard_;
  net::alarm alarm_;
  mapping scratch_;  // A part for each read of a batch to land in, and one for a write.
  std::vector<std::unique_ptr<connection>> connections_;
  std::unordered_map<peer_id, connection*> by_peer_;
  std::unique_ptr<io_driver> driver_;

  std::vector<connection*> listed_;
  std::vector<connection*> working_;  // The current step's batch.
  spin_set<connection> spin_set_;
  std::vector<connection*> spinning_;

  net::clock::time_point next_silence_check_;
  std::uint64_t polls_ = 0;
  std::size_t open_count_ = 0;
  std::size_t blocked_count_ = 0;
  bool polling_ = false;
  bool happened_ = false;
  bool armed_ = false;
  bool closing_ = false;
  bool watching_silence_ = false;
};

}  // namespace onward::detail::tcp
