#pragma once

#include <array>
#include <cstdint>

#include "support/unique_fd.hpp"
#include "transport/transport.hpp"

namespace onward::detail::shm {

/// A name that the kernel chose in the abstract namespace of Unix sockets.
struct bell_address {
  std::array<char, 15> name;
  std::uint8_t size;
};

/// A datagram socket by which the ranks of a host wake each other, and hand over their shared
/// memory. It takes one descriptor however many they are, and leaves nothing in the file system.
class doorbell {
 public:
  doorbell();

  [[nodiscard]] const bell_address& address() const noexcept { return address_; }
  [[nodiscard]] int descriptor() const noexcept { return socket_.get(); }

  void ring(const bell_address& other) const noexcept;
  void silence() const noexcept;

  /// Anybody can send to a doorbell, so a descriptor comes with `proof`; without, it is dropped.
  void send_descriptor(const bell_address& other, int fd, bytes proof) const;
  [[nodiscard]] unique_fd receive_descriptor(bytes proof) const;

 private:
  unique_fd socket_;
  bell_address address_{};
};

}  // namespace onward::detail::shm
