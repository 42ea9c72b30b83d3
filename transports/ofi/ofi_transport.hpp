#pragma once

#include <memory>
#include <optional>
#include <unordered_map>

#include "ofi/link.hpp"
#include "process/socket.hpp"
#include "support/unique_fd.hpp"

namespace onward::detail::ofi {

/// The transport itself: its receives, its polling and its sleep.
class ofi_transport final : public transport, private packet_owner {
 public:
  /// Throws `unusable`.
  ofi_transport(offer chosen, const directory& peers);
  ~ofi_transport() override;

  [[nodiscard]] const std::string& address() const noexcept { return contacts_.own_address(); }
  [[nodiscard]] const endpoint& port() const noexcept { return port_; }

  [[nodiscard]] std::string_view name() const noexcept override { return "ofi"; }
  [[nodiscard]] bool serves(peer_id peer) const noexcept override { return peers_.in_job(peer); }
  std::string obstacle(peer_id peer) override;
  channel& channel_to(peer_id peer) override { return link_to(peer); }
  remote_memory* remote() noexcept override { return port_.kind().has_rma() ? &memory_ : nullptr; }

  bool poll() noexcept override;
  void arm() noexcept override { armed_ = true; }
  void disarm() noexcept override;
  [[nodiscard]] int descriptor() const noexcept override { return events_.get(); }

  void close() noexcept override;
  [[nodiscard]] bool closed() const noexcept override;

 private:
  link& link_to(peer_id peer);
  void on_work() noexcept;
  bool dispatch() noexcept;
  void on_finished(packet& arrived) noexcept override;
  void admit(bytes contents) noexcept;
  void post_receives() noexcept;
  bool settle_links() noexcept;
  void fail_all(const std::string& cause) noexcept;
  void look_around(net::clock::time_point now) noexcept;
  void prepare_to_sleep() noexcept;

  const directory& peers_;
  endpoint port_;
  packet_pool pool_;
  contacts contacts_;
  rma memory_;
  link_context context_;
  std::unordered_map<peer_id, link> links_;
  list<packet> idle_receives_;
  unique_fd events_;
  net::alarm alarm_;

  bool armed_ = false;
  bool polling_ = false;
  bool active_ = false;  // Since the last sleep.
  bool noted_silence_ = false;
  unsigned polls_ = 0;
  net::clock::time_point last_active_;
  net::clock::time_point next_follow_up_;
  net::clock::time_point next_silence_check_;
  std::optional<net::clock::time_point> leave_by_;
};

}  // namespace onward::detail::ofi
