#include "control/control_socket.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <charconv>
#include <cstddef>

#include "process/directory.hpp"

namespace onward::detail::control {
namespace {

constexpr std::string_view name_prefix = "onward-control/";

/// Opens a socket, and binds or connects it.
unique_fd open_socket(const socket_name& name, int (*attach)(int, const sockaddr*, socklen_t)) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  const std::size_t length = name.text().copy(address.sun_path + 1, sizeof address.sun_path - 1);
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length);

  unique_fd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (socket && attach(socket.get(), reinterpret_cast<const sockaddr*>(&address), size) != 0) {
    const int cause = errno;
    socket.reset();
    errno = cause;
  }
  return socket;
}

}  // namespace

std::optional<socket_name> socket_name::parse(std::string_view text) {
  if (!text.starts_with(name_prefix)) return std::nullopt;
  text.remove_prefix(name_prefix.size());
  const std::size_t slash = text.find('/');
  if (slash == text.npos) return std::nullopt;
  socket_name name{std::string(text.substr(0, slash))};
  const auto [end, failure] = std::from_chars(text.data() + slash + 1, text.end(), name.rank);
  if (failure != std::errc{} || end != text.end()) return std::nullopt;
  return name;
}

std::string socket_name::text() const {
  return std::string(name_prefix) + job + '/' + std::to_string(rank);
}

std::string job_name(const job_secret& secret) { return job_id_text(job_id_of(secret)); }

unique_fd listen_at(const socket_name& name) {
  return open_socket(name, [](int socket, const sockaddr* address, socklen_t size) {
    return ::bind(socket, address, size) == 0 ? ::listen(socket, SOMAXCONN) : -1;
  });
}

unique_fd connect_to(const socket_name& name) { return open_socket(name, &::connect); }

std::optional<pid_t> own_process_behind(int socket) noexcept {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return std::nullopt;
  return peer.uid == ::geteuid() ? std::optional(peer.pid) : std::nullopt;
}

}  // namespace onward::detail::control
