#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "tcp/inbox.hpp"

namespace onward::detail::tcp {

/// Writes down what an inbox delivers. Transfer i, if there is one, goes to `regions[i]`.
struct recording_sink final : frame_sink {
  static std::string text(bytes data) {
    return {reinterpret_cast<const char*>(data.data()), data.size()};
  }

  void on_frame(peer_id /*peer*/, bytes head, bytes body) noexcept override {
    frames.push_back(text(head) + '|' + text(body));
  }
  std::span<std::byte> bulk_destination(peer_id /*peer*/,
                                        std::uint64_t transfer) noexcept override {
    return transfer < regions.size() ? regions[transfer] : std::span<std::byte>();
  }
  void on_bulk_received(peer_id /*peer*/, std::uint64_t transfer) noexcept override {
    transfers.push_back(transfer);
  }
  void on_committed(peer_id /*peer*/, std::size_t /*count*/) noexcept override {}
  void on_bulk_refused(peer_id /*peer*/, std::uint64_t /*transfer*/) noexcept override {}
  void on_bulk_sent(peer_id /*peer*/, std::uint64_t /*transfer*/) noexcept override {}
  void on_failure(peer_id /*peer*/, std::string_view /*cause*/) noexcept override {}

  /// Hands `data` to an inbox as one read would: in place as far as that goes, then the rest.
  bool feed(inbox& to, bytes data) {
    const std::span<std::byte> place = to.destination(*this);
    const std::size_t placed = std::min(place.size(), data.size());
    std::ranges::copy(data.first(placed), place.begin());
    return to.consume(*this, placed, data.subspan(placed));
  }

  std::vector<std::vector<std::byte>> regions;
  std::vector<std::string> frames;
  std::vector<std::uint64_t> transfers;
};

}  // namespace onward::detail::tcp
