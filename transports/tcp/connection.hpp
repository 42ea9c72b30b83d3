#pragma once

#include <cstdint>
#include <string>

#include "process/socket.hpp"
#include "support/unique_fd.hpp"
#include "tcp/inbox.hpp"
#include "tcp/outbox.hpp"
#include "transport/transport.hpp"

namespace onward::detail::tcp {

class tcp_transport;

/// The channel to one peer: its socket and both halves of its stream. The transport does the
/// reading and writing, so that many connections can share a system call.
struct connection final : channel {
  enum class phase : std::uint8_t {
    dialling,
    open,
    failing,  ///< The sink has yet to hear of `failure`.
    ended,
  };

  connection(tcp_transport& transport, peer_id other, std::uint32_t driver_slot) noexcept;

  send_result try_send(bytes head, const frame_body& body, urgency when) noexcept override;
  std::optional<region_token> expose(std::uint64_t transfer,
                                     std::span<std::byte> destination) noexcept override;
  bool start_bulk(std::uint64_t local, std::uint64_t remote, const region_token& token,
                  bytes source) noexcept override;
  void sever() noexcept override;
  [[nodiscard]] std::string stall_reason() const override;

  [[nodiscard]] bool can_write() const noexcept {
    return state == phase::open && !blocked && !out.empty();
  }

  tcp_transport& owner;
  const peer_id peer;
  const std::uint32_t slot;
  phase state = phase::dialling;
  unique_fd socket;
  inbox in;
  outbox out;

  bool blocked = false;      // The socket was full at the last write.
  bool drained = false;      // The last read found nothing that can be used.
  bool listed = false;       // It is among the transport's connections with work to do.
  bool spinning = false;     // It is read on every poll, and not watched for input.
  bool leaving = false;      // Its goodbye is in the outbox, or gone.
  bool input_ended = false;  // After the peer's goodbye.
  bool output_ended = false;
  unsigned watched = 0;
  std::string failure;
  net::silence_watch silence;

 private:
  bool continues_burst() noexcept;

  std::uint64_t last_send_poll_ = UINT64_MAX;
  net::clock::time_point last_send_;
};

}  // namespace onward::detail::tcp
