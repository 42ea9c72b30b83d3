#include "pmi_channel.hpp"

#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include <array>

#include "failure.hpp"

namespace onward::mpiexec {
namespace {

unique_fd prepared(unique_fd socket) {
  make_nonblocking(socket);
  const int on = 1;
  ::setsockopt(socket.get(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on);
  return socket;
}

}  // namespace

unique_fd pmi_channel::open() {
  std::array<int, 2> ends{};
  checked(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "make a socket");
  unique_fd ranks_end(ends[0]);
  attach(unique_fd(ends[1]));
  door_ = prepared(
      unique_fd(checked(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket")));
  // An address of no length has the kernel choose a name.
  const sockaddr any{AF_UNIX, {}};
  checked(::bind(door_.get(), &any, sizeof any.sa_family), "name a socket");
  checked(::listen(door_.get(), 4), "listen on a socket");
  return ranks_end;
}

void pmi_channel::attach(unique_fd socket) { socket_ = prepared(std::move(socket)); }

std::string pmi_channel::door_name() const {
  sockaddr_un address{};
  socklen_t length = sizeof address;
  ::getsockname(door_.get(), reinterpret_cast<sockaddr*>(&address), &length);
  return address.sun_path + 1;
}

void pmi_channel::answer_door(bool admit) {
  unique_fd caller(::accept4(door_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  ucred who{};
  socklen_t length = sizeof who;
  if (admit && ::getsockopt(caller.get(), SOL_SOCKET, SO_PEERCRED, &who, &length) == 0 &&
      who.uid == ::geteuid()) {
    guest_ = prepared(std::move(caller));
    send("\n");  // Tells it that it is in.
  }
}

bool pmi_channel::receive() {
  if (descriptor() < 0) return false;
  std::array<char, 4096> buffer;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(ucred))> control;
  iovec span{buffer.data(), buffer.size()};
  msghdr message{};
  message.msg_iov = &span;
  message.msg_iovlen = 1;
  message.msg_control = control.data();
  message.msg_controllen = control.size();
  const ssize_t count = ::recvmsg(descriptor(), &message, MSG_CMSG_CLOEXEC);
  if (count <= 0) {
    if (count == 0 || errno != EAGAIN) (guest_ ? guest_ : socket_).reset();
    return false;
  }
  if (const cmsghdr* header = CMSG_FIRSTHDR(&message);
      header != nullptr && header->cmsg_type == SCM_CREDENTIALS) {
    ucred writer{};
    std::memcpy(&writer, CMSG_DATA(header), sizeof writer);
    writer_ = writer.pid;
  }
  lines_.feed({buffer.data(), static_cast<std::size_t>(count)});
  return true;
}

bool pmi_channel::send(const std::string& line) const {
  if (line.empty()) return true;
  const ssize_t count = ::send(descriptor(), line.data(), line.size(), MSG_NOSIGNAL);
  return count < 0 ? errno != EAGAIN : static_cast<std::size_t>(count) == line.size();
}

unique_fd pmi_channel::watch_writer(pid_t except) const {
  if (writer_ == 0 || writer_ == except) return {};
  return unique_fd(static_cast<int>(::syscall(SYS_pidfd_open, writer_, 0)));
}

}  // namespace onward::mpiexec
