#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "transport/transport.hpp"

namespace onward::detail {

/// Carries a rank's messages to itself, so that the protocol needs no case for them.
class loopback final : public transport, private channel {
 public:
  explicit loopback(peer_id self) noexcept : self_(self) {
    max_body = chunk_size = std::size_t{64} * 1024;
    busy_ = false;
  }

  [[nodiscard]] std::string_view name() const noexcept override { return "self"; }
  channel& channel_to(peer_id /*peer*/) override { return *this; }
  [[nodiscard]] int descriptor() const noexcept override { return -1; }
  bool poll() noexcept override;

 private:
  send_result try_send(bytes head, const frame_body& body, urgency when) noexcept override;
  void deliver() noexcept;

  std::vector<std::byte> frames_;  // Each is the sizes of its head and body, then both.
  std::vector<std::byte> delivering_;
  peer_id self_;
};

}  // namespace onward::detail
