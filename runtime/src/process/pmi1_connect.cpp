// The ways to a launcher that speaks PMI-1.
#include <fcntl.h>
#include <netdb.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <cstddef>
#include <cstdlib>
#include <cstring>

#include "process/pmi_wire.hpp"
#include "process/protocols.hpp"

namespace onward::detail {
namespace {

int int_variable(const char* name) {
  const char* text = std::getenv(name);
  if (const auto value = pmi::to_int(text ? text : "")) return *value;
  fail_pmi1(std::string(name) +
            (text ? " is '" + std::string(text) + "', not a number" : " is unset") +
            "; start the program with mpiexec, or unset all PMI_* variables to run one rank");
}

std::optional<ucred> peer_of(int socket) {
  ucred peer{};
  socklen_t length = sizeof peer;
  if (::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &length) != 0) return std::nullopt;
  return peer;
}

// Once a wrapper has closed it, the number may have gone to a socket of the program's own.
bool leads_to_launcher(int fd) {
  const auto peer = peer_of(fd);
  if (!peer || peer->pid == ::getpid()) return false;
  int family = 0;
  socklen_t length = sizeof family;
  ::getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &family, &length);
  return family == AF_UNIX || std::getenv(pmi::door_variable) == nullptr;
}

// Empty unless Onward's mpiexec started this rank.
unique_fd knock_at_door() {
  const char* name = std::getenv(pmi::door_variable);
  if (name == nullptr) return {};
  sockaddr_un address{AF_UNIX, {}};
  const std::size_t length = std::string_view(name).copy(address.sun_path + 1, 64);
  unique_fd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length);
  if (::connect(socket.get(), reinterpret_cast<sockaddr*>(&address), size) != 0) return {};
  const auto peer = peer_of(socket.get());
  char admitted = 0;
  if (!peer || peer->uid != ::geteuid() || ::recv(socket.get(), &admitted, 1, 0) != 1) return {};
  return socket;
}

unique_fd connect_to(const std::string& address) {
  const std::string cure = "; unset PMI_PORT if no launcher started this program";
  const std::size_t colon = address.rfind(':');
  if (colon == std::string::npos) fail_pmi1("PMI_PORT is '" + address + "', not host:port" + cure);
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  const int error =
      ::getaddrinfo(address.substr(0, colon).c_str(), address.c_str() + colon + 1, &hints, &found);
  if (error != 0) {
    fail_pmi1("cannot resolve PMI_PORT=" + address + ": " + ::gai_strerror(error) + cure);
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> candidates(found, ::freeaddrinfo);
  int cause = 0;
  for (const addrinfo* each = found; each; each = each->ai_next) {
    unique_fd socket(::socket(each->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (socket && ::connect(socket.get(), each->ai_addr, each->ai_addrlen) == 0) return socket;
    cause = errno;
  }
  fail_pmi1("cannot connect to PMI_PORT=" + address + ": " + std::strerror(cause) + cure);
}

}  // namespace

std::unique_ptr<launcher> connect_pmi1_descriptor() {
  const int fd = int_variable("PMI_FD");
  const int rank = int_variable("PMI_RANK");
  const int size = int_variable("PMI_SIZE");
  if (!leads_to_launcher(fd)) {
    if (unique_fd socket = knock_at_door()) return connect_pmi1(std::move(socket), rank, size);
    fail_pmi1(
        "PMI_FD names descriptor " + std::to_string(fd) +
        ", which is not an open socket. A wrapper around the program must leave it open, unless "
        "Onward's mpiexec starts it; a program that a rank starts must have PMI_FD unset");
  }
  ::fcntl(fd, F_SETFD, FD_CLOEXEC);
  ::fcntl(fd, F_SETFL, ::fcntl(fd, F_GETFL) & ~O_NONBLOCK);
  return connect_pmi1(unique_fd(fd), rank, size);
}

std::unique_ptr<launcher> connect_pmi1_port() {
  const int id = int_variable("PMI_ID");
  const char* address = std::getenv("PMI_PORT");
  return connect_pmi1(connect_to(address ? address : ""), id);
}

}  // namespace onward::detail
