#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "simulator/dice.hpp"
#include "simulator/fabric.hpp"

namespace onward::simulator {

/// Delays are in ticks, and chances in percent.
struct fake_options {
  std::size_t max_body = 256;
  std::size_t chunk_size = 128;
  std::size_t short_limit = 0;
  std::size_t wire_frames = 4;   ///< Committed frames that one direction of a link holds.
  std::size_t queue_frames = 0;  ///< Frames that may be queued behind those, uncommitted.
  int max_delay = 2;
  int max_connect_delay = 0;
  int expose_chance = 0;  ///< That a receiver agrees to a bulk transfer.
  int bulk_chance = 0;    ///< That the sender then agrees too; and again, that it stays so.
  /// A rank learns that a peer has severed their link, as on TCP and unlike in shared memory.
  bool severing_is_heard = false;
  /// Calls a queued frame committed: the fault that the freeze rule exists to catch.
  bool lies = false;

  /// An honest fabric, usually a cramped one.
  static fake_options random(dice& choose);
};

/// A transport that uses every freedom that transport.hpp allows, and checks every duty that it
/// lays on the protocol.
class fake_fabric final : public fabric {
 public:
  fake_fabric(std::uint64_t seed, const fake_options& options);
  ~fake_fabric() override;

  detail::network& join(const detail::directory& peers) override;
  bool tick() override { return now_++ < last_due_; }
  [[nodiscard]] bool lets_rest(int rank) const override;
  [[nodiscard]] std::vector<std::string> complaints() const override { return complaints_; }

  /// Only ranks that talk to the victim learn of it, each at its own time. Freeze the victim too.
  void kill(int rank);
  /// The same for the two ends of one link, which both live on.
  void cut(int one, int other);
  /// Keeps a connection from coming up, which the channel gives as its stall reason.
  void hold_connections(bool held) noexcept { connections_held_ = held; }

 private:
  class link;
  class node;

  /// A moment up to `delay` ticks away, until which the fabric counts as busy.
  std::uint64_t schedule(int delay) noexcept;
  void require(bool kept, const char* duty);

  fake_options options_;
  dice dice_;
  std::uint64_t now_ = 0;
  std::uint64_t last_due_ = 0;
  bool connections_held_ = false;
  std::vector<std::unique_ptr<node>> nodes_;
  std::vector<std::string> complaints_;
};

}  // namespace onward::simulator
