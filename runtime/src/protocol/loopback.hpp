#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "transport/transport.hpp"

namespace onward::detail {

/// Carries a rank's messages to itself, so that the protocol needs no case for them.
class loopback final : public transport, private channel {
 public:
  explicit loopback(int rank) noexcept : rank_(rank) {
    max_body = chunk_size = std::size_t{64} * 1024;
    busy_ = false;
  }

  [[nodiscard]] std::string_view name() const noexcept override { return "self"; }
  channel& channel_to(int /*peer*/) override { return *this; }
  [[nodiscard]] int descriptor() const noexcept override { return -1; }
  bool poll() noexcept override;

 private:
  send_result try_send(bytes head, const frame_body& body, urgency when) noexcept override;

  std::vector<std::byte> frames_;  // Each is the sizes of its head and body, then both.
  std::vector<std::byte> delivering_;
  int rank_;
};

}  // namespace onward::detail
