// The two ways in which a pair of queue pairs comes to be connected.
#pragma once

#include <memory>

#include "connection.hpp"

namespace onward::detail::verbs {

inline constexpr const char* refused_by_peer =
    "it could not set up its side of the connection; that rank's own error has the cause";

class switchboard {
 public:
  /// The connection to the rank that made this offer, new if need be. Null for a stranger.
  virtual connection* admit(const offer& theirs) noexcept = 0;
  /// The connector is out of order for good. Open connections go on.
  virtual void stop_connecting(const std::string& cause) noexcept = 0;

 protected:
  ~switchboard() = default;
};

class connector {
 public:
  virtual ~connector() = default;

  /// Adds what peers need to reach this connector.
  virtual void advertise(address& local) const = 0;
  /// Asks the peer to connect. Called again, ever less often, until the connection is open: a peer
  /// that computes or is stopped may take any time to answer. Throws `unusable`.
  virtual void request(connection& to) = 0;

  /// Work that takes no system call to look for.
  virtual bool poll() noexcept { return false; }
  virtual void arm() noexcept {}
  /// Work that turns descriptor() readable.
  virtual bool read_events() noexcept { return false; }
  [[nodiscard]] virtual int descriptor() const noexcept { return -1; }
};

/// For InfiniBand and RoCE. Offers travel as unreliable datagrams, so no IP address is needed.
std::unique_ptr<connector> make_datagram_connector(adapter& device, switchboard& board);

/// For iWARP, which only the RDMA connection manager can connect.
std::unique_ptr<connector> make_managed_connector(adapter& device, switchboard& board);

}  // namespace onward::detail::verbs
