#pragma once

#include <sys/socket.h>
#include <sys/types.h>

#include <cerrno>
#include <cstdint>
#include <memory>
#include <span>

namespace onward::detail::tcp {

/// One nonblocking read or write.
struct io_request {
  int socket;
  msghdr message;
  ssize_t result;  // A count of bytes, or errno negated.
};

enum class direction : std::uint8_t { in, out };

/// Events are POLLIN and POLLOUT. An error or a hang-up shows as whichever is being watched.
struct readiness {
  std::uint32_t slot;
  unsigned events;
};

inline constexpr int io_flags = MSG_DONTWAIT | MSG_NOSIGNAL;

/// Carries out one request by a plain system call.
inline void perform_directly(direction way, io_request& request) noexcept {
  msghdr& message = request.message;
  const iovec& first = *message.msg_iov;
  ssize_t count = 0;
  if (message.msg_iovlen == 1) {  // These forms save the kernel two copies from user space.
    count = way == direction::in ? ::recv(request.socket, first.iov_base, first.iov_len, io_flags)
                                 : ::send(request.socket, first.iov_base, first.iov_len, io_flags);
  } else {
    count = way == direction::in ? ::recvmsg(request.socket, &message, io_flags)
                                 : ::sendmsg(request.socket, &message, io_flags);
  }
  request.result = count >= 0 ? count : -errno;
}

/// How sockets are watched, read and written. Any thread may call it, one at a time. Nothing of the
/// caller's is left with the kernel when a call returns, so a result is final, and there is never a
/// buffer to win back.
class io_driver {
 public:
  virtual ~io_driver() = default;

  /// Sets what `fd` is watched for. A slot is a small number that stands for one descriptor for
  /// good. Before closing a socket, watch it for nothing and shut it down. False, with errno set,
  /// if the kernel refuses.
  virtual bool watch(std::uint32_t slot, int fd, unsigned events) noexcept = 0;

  /// What may be ready now. Whatever stays ready is reported again. Valid until the next ready().
  virtual std::span<const readiness> ready() noexcept = 0;

  /// Carries out requests on distinct sockets.
  virtual void perform(direction way, std::span<io_request> requests) noexcept = 0;

  /// After this, descriptor() is readable whenever something watched is ready, until the next call
  /// of another function.
  virtual void prepare_to_sleep() noexcept {}
  [[nodiscard]] virtual int descriptor() const noexcept = 0;
};

/// Both throw onward::error if the kernel refuses.
std::unique_ptr<io_driver> make_epoll_driver();
std::unique_ptr<io_driver> make_uring_driver();

}  // namespace onward::detail::tcp
