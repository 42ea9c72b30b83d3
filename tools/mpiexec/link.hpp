// The TCP connection between the supervisor and an agent on another host. The agent dials, and
// each end proves that it knows a secret, which reached the agent on its ticket.
#pragma once

#include <list>

#include "poll_round.hpp"
#include "process/handshake.hpp"
#include "process/launch_wire.hpp"
#include "process/socket.hpp"
#include "system.hpp"

namespace onward::mpiexec {

namespace net = detail::net;

/// What an agent needs in order to call back. It stays off command lines, which anyone can read,
/// unless the remote shell leaves no other way.
struct ticket {
  std::string secret;
  std::string addresses;
  int silence_seconds = 0;

  auto fields() { return std::tie(secret, addresses, silence_seconds); }

  /// One line, which starts with the version of the messages.
  [[nodiscard]] std::string text() const;
  static ticket parse(std::string_view text);
};

class host_link {
 public:
  host_link(unique_fd socket, std::chrono::seconds silence_limit);

  void send(auto message) { send_bytes(detail::launch_wire::encode(std::move(message))); }
  void watch(poll_round& round);

  /// The next message that has arrived whole.
  template <class Message>
  std::optional<Message> receive() {
    const auto bytes = next_bytes();
    return bytes ? std::optional(detail::launch_wire::decode<Message>(*bytes)) : std::nullopt;
  }

  /// Why the link is down; empty while it is up. What had arrived can still be received.
  [[nodiscard]] const std::string& fault() const { return fault_; }
  [[nodiscard]] std::size_t unsent() const { return outgoing_.size() - sent_; }

 private:
  void send_bytes(const std::string& bytes);
  std::optional<std::string> next_bytes();
  void read_some();
  void write_some();

  unique_fd socket_;
  std::chrono::seconds silence_limit_;
  net::silence_watch silence_;
  clock::time_point check_at_ = clock::now();
  std::string incoming_;
  std::string outgoing_;
  std::size_t sent_ = 0;
  std::string fault_;
};

/// The supervisor's listening sockets.
class link_listener {
 public:
  /// `interfaces` is a value of ONWARD_TCP_INTERFACES.
  link_listener(const std::string& interfaces, std::chrono::seconds silence_limit);

  [[nodiscard]] const ticket& invitation() const { return ticket_; }
  void watch(poll_round& round, const std::function<void(int host, host_link)>& on_link);

 private:
  struct caller {
    unique_fd socket;
    net::handshake talk;
  };

  detail::job_secret secret_{};
  ticket ticket_;
  std::vector<unique_fd> listeners_;
  std::list<caller> callers_;
};

/// Dials the supervisor as the agent of host number `host`.
host_link call_back(const ticket& invitation, int host);

}  // namespace onward::mpiexec
