#include "pmi_channel.hpp"

#include <sys/socket.h>
#include <sys/syscall.h>

#include <array>

#include "failure.hpp"

namespace onward::mpiexec {

unique_fd pmi_channel::open() {
  std::array<int, 2> ends{};
  checked(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "make a socket");
  attach(unique_fd(ends[1]));
  return unique_fd(ends[0]);
}

void pmi_channel::attach(unique_fd socket) {
  socket_ = std::move(socket);
  make_nonblocking(socket_);
  const int on = 1;
  ::setsockopt(socket_.get(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on);
}

bool pmi_channel::receive() {
  if (!socket_) return false;
  std::array<char, 4096> buffer;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(ucred))> control;
  iovec span{buffer.data(), buffer.size()};
  msghdr message{};
  message.msg_iov = &span;
  message.msg_iovlen = 1;
  message.msg_control = control.data();
  message.msg_controllen = control.size();
  const ssize_t count = ::recvmsg(socket_.get(), &message, MSG_CMSG_CLOEXEC);
  if (count <= 0) {
    if (count == 0 || errno != EAGAIN) close();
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
  const ssize_t count = ::send(socket_.get(), line.data(), line.size(), MSG_NOSIGNAL);
  return count < 0 ? errno != EAGAIN : static_cast<std::size_t>(count) == line.size();
}

unique_fd pmi_channel::watch_writer(pid_t except) const {
  if (writer_ == 0 || writer_ == except) return {};
  return unique_fd(static_cast<int>(::syscall(SYS_pidfd_open, writer_, 0)));
}

}  // namespace onward::mpiexec
