#include "shm/doorbell.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstring>
#include <vector>

#include "support/notes.hpp"

namespace onward::detail::shm {
namespace {

constexpr socklen_t path_offset = offsetof(sockaddr_un, sun_path);

unique_fd datagram_socket() noexcept {
  return unique_fd(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
}

/// A message with room for one descriptor.
struct datagram {
  datagram(void* data, std::size_t size) noexcept : part{data, size} {
    header.msg_iov = &part;
    header.msg_iovlen = 1;
  }
  datagram(const datagram&) = delete;
  datagram& operator=(const datagram&) = delete;

  void address_to(const bell_address& other) noexcept {
    const std::size_t size = std::min<std::size_t>(other.size, other.name.size());
    std::memcpy(target.sun_path, other.name.data(), size);
    header.msg_name = &target;
    header.msg_namelen = static_cast<socklen_t>(path_offset + size);
  }
  void make_room_for_descriptor() noexcept {
    header.msg_control = control.data();
    header.msg_controllen = CMSG_LEN(sizeof(int));
  }

  iovec part;
  msghdr header{};
  sockaddr_un target{AF_UNIX, {}};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
};

}  // namespace

doorbell::doorbell() : socket_(datagram_socket()) {
  sockaddr_un own{AF_UNIX, {}};
  auto* generic = reinterpret_cast<sockaddr*>(&own);
  socklen_t size = sizeof own;
  if (!socket_ || ::bind(socket_.get(), generic, sizeof(sa_family_t)) != 0 ||
      ::getsockname(socket_.get(), generic, &size) != 0) {
    throw_system_failure("cannot open a Unix socket for shared memory");
  }
  address_.size = std::min<std::size_t>(size - path_offset, address_.name.size());
  std::memcpy(address_.name.data(), own.sun_path, address_.size);
}

void doorbell::ring(const bell_address& other) const noexcept {
  datagram empty(nullptr, 0);
  empty.address_to(other);
  if (::sendmsg(socket_.get(), &empty.header, MSG_DONTWAIT) >= 0 || errno != EAGAIN) return;
  // Either the bell is ringing already, or unread rings to others fill this socket's buffer.
  if (const unique_fd spare = datagram_socket()) {
    ::sendmsg(spare.get(), &empty.header, MSG_DONTWAIT);
  }
}

void doorbell::silence() const noexcept {
  std::array<mmsghdr, 16> rings{};
  ::recvmmsg(socket_.get(), rings.data(), rings.size(), MSG_DONTWAIT, nullptr);
}

void doorbell::send_descriptor(const bell_address& other, int fd, bytes proof) const {
  datagram message(const_cast<std::byte*>(proof.data()), proof.size());
  message.address_to(other);
  message.make_room_for_descriptor();
  cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
  *rights = {CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS};
  std::memcpy(CMSG_DATA(rights), &fd, sizeof fd);
  while (::sendmsg(socket_.get(), &message.header, 0) < 0) {
    // Descriptors on their way count against ulimit -n, until their receivers take them.
    if (errno != ETOOMANYREFS && errno != EINTR) {
      throw_system_failure("cannot hand shared memory to another rank of this host");
    }
    ::poll(nullptr, 0, 1);
  }
}

unique_fd doorbell::receive_descriptor(bytes proof) const {
  std::vector<std::byte> shown(proof.size());
  for (;;) {
    datagram message(shown.data(), shown.size());
    message.make_room_for_descriptor();
    const ssize_t size = ::recvmsg(socket_.get(), &message.header, MSG_CMSG_CLOEXEC);
    if (size < 0 && errno == EINTR) continue;
    if (size < 0) throw_system_failure("cannot receive this host's shared memory");
    int fd = -1;
    if (const cmsghdr* rights = CMSG_FIRSTHDR(&message.header)) {
      std::memcpy(&fd, CMSG_DATA(rights), sizeof fd);
    }
    unique_fd received(fd);
    if (size != std::ssize(proof) || !std::ranges::equal(shown, proof)) continue;
    if (received) return received;
    errno = EMFILE;
    throw_system_failure("cannot receive this host's shared memory");
  }
}

}  // namespace onward::detail::shm
