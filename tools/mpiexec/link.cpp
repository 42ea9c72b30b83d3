#include "link.hpp"

#include <arpa/inet.h>
#include <sys/random.h>

#include <fmt/format.h>

#include "failure.hpp"

namespace onward::mpiexec {
namespace {

using progress = net::handshake::progress;

constexpr int supervisor_number = max_ranks;  // In a handshake; agents give their hosts' numbers.
const std::string ticket_format = fmt::format("onward-{}-", detail::launch_wire::version);

// Reads what has come, and says what is due. Its few bytes always fit a new socket's buffer.
progress advance(net::handshake& talk, int socket) {
  const std::span<std::byte> room = talk.input();
  const ssize_t count = ::recv(socket, room.data(), room.size(), 0);
  if (count == 0 || (count < 0 && errno != EAGAIN)) return progress::rejected;
  const progress state = count > 0 ? talk.received(count) : progress::waiting;
  const std::span<const std::byte> reply = talk.output();
  if (!reply.empty()) ::send(socket, reply.data(), reply.size(), MSG_NOSIGNAL);
  return state;
}

// Empty, with errno set, if the supervisor is not there.
unique_fd dial(const net::endpoint& address, net::handshake talk, std::chrono::seconds limit) {
  unique_fd socket = net::start_connect(address);
  if (!socket) return {};
  const auto ready = [&](short events, std::chrono::milliseconds patience) {
    pollfd query{socket.get(), events, 0};
    errno = ETIMEDOUT;
    return ::poll(&query, 1, static_cast<int>(patience.count())) > 0;
  };
  if (!ready(POLLOUT, std::chrono::seconds(5))) return {};
  progress state = advance(talk, socket.get());
  while (state == progress::waiting && ready(POLLIN, limit)) state = advance(talk, socket.get());
  return state == progress::proven ? std::move(socket) : unique_fd();
}

}  // namespace

std::string ticket::text() const {
  return ticket_format + detail::pmi::encode(detail::launch_wire::encode(*this));
}

ticket ticket::parse(std::string_view text) {
  const auto bytes = text.starts_with(ticket_format)
                         ? detail::pmi::decode(text.substr(ticket_format.size()))
                         : std::nullopt;
  if (!bytes) {
    throw failure("the agent on " + this_host() + " got no ticket that it can read; install the " +
                  "same version of Onward on every host");
  }
  return detail::launch_wire::decode<ticket>(*bytes);
}

host_link::host_link(unique_fd socket, std::chrono::seconds silence_limit)
    : socket_(std::move(socket)), silence_limit_(silence_limit) {
  net::keep_alive(socket_.get(), silence_limit);
}

void host_link::send_bytes(const std::string& bytes) {
  if (!fault_.empty()) return;
  const std::uint32_t length = htonl(bytes.size());
  outgoing_.append(reinterpret_cast<const char*>(&length), sizeof length).append(bytes);
  write_some();
}

std::optional<std::string> host_link::next_bytes() {
  std::uint32_t length = 0;
  if (incoming_.size() < sizeof length) return std::nullopt;
  std::memcpy(&length, incoming_.data(), sizeof length);
  length = ntohl(length);
  if (incoming_.size() - sizeof length < length) return std::nullopt;
  std::string bytes = incoming_.substr(sizeof length, length);
  incoming_.erase(0, sizeof length + length);
  return bytes;
}

void host_link::watch(poll_round& round) {
  if (!fault_.empty()) return;
  if (round.reached(check_at_)) {
    check_at_ = clock::now() + std::chrono::milliseconds(silence_limit_) / 6;
    if (silence_.expired(socket_.get(), clock::now(), silence_limit_)) {
      fault_ = std::strerror(ETIMEDOUT);
    }
  }
  round.watch(socket_.get(), POLLIN, [this] { read_some(); });
  if (unsent() > 0) round.watch(socket_.get(), POLLOUT, [this] { write_some(); });
}

void host_link::read_some() {
  std::array<char, std::size_t{64} << 10> buffer;
  const ssize_t count = ::recv(socket_.get(), buffer.data(), buffer.size(), 0);
  if (count > 0) incoming_.append(buffer.data(), count);
  if (count == 0) fault_ = "Connection closed";
  if (count < 0 && errno != EAGAIN) fault_ = std::strerror(errno);
}

// A failure is left for read_some() to find, after all that the other end had sent.
void host_link::write_some() {
  const ssize_t count = ::send(socket_.get(), outgoing_.data() + sent_, unsent(), MSG_NOSIGNAL);
  if (count >= 0 || errno != EAGAIN) sent_ = count >= 0 ? sent_ + count : outgoing_.size();
  if (sent_ * 2 >= outgoing_.size()) outgoing_.erase(0, std::exchange(sent_, 0));
}

link_listener::link_listener(const std::string& interfaces, std::chrono::seconds silence_limit) {
  checked(::getrandom(secret_.data(), secret_.size(), 0), "make a secret");
  std::vector<net::endpoint> addresses;
  for (auto& each : net::select_interfaces(net::local_interfaces(), interfaces)) {
    if (unique_fd socket = net::listen_on(each.address)) {
      listeners_.push_back(std::move(socket));
      addresses.push_back(each.address);
    }
  }
  if (addresses.empty()) {
    throw failure("cannot listen for the other hosts: " + net::describe_error(errno),
                  exit_status::failed);
  }
  ticket_ = {std::string(reinterpret_cast<const char*>(secret_.data()), secret_.size()),
             net::encode(addresses), static_cast<int>(silence_limit.count())};
}

void link_listener::watch(poll_round& round, const std::function<void(int, host_link)>& on_link) {
  // An agent proves itself at once, so those who linger are strangers.
  constexpr std::size_t most_callers = 512;
  callers_.remove_if([](const caller& each) { return !each.socket; });
  while (callers_.size() > most_callers) callers_.pop_front();
  for (caller& each : callers_) {
    round.watch(each.socket.get(), POLLIN, [this, &each, on_link] {
      const progress state = advance(each.talk, each.socket.get());
      if (state == progress::rejected) each.socket.reset();
      if (state != progress::proven) return;
      const std::chrono::seconds limit(ticket_.silence_seconds);
      on_link(each.talk.peer(), host_link(std::move(each.socket), limit));
    });
  }
  for (const unique_fd& listener : listeners_) {
    round.watch(listener.get(), POLLIN, [this, &listener] {
      callers_.push_back(
          {net::accept_from(listener.get()),
           net::handshake::accept(secret_, net::service::control, supervisor_number)});
    });
  }
}

host_link call_back(const ticket& invitation, int host) {
  detail::job_secret secret{};
  invitation.secret.copy(reinterpret_cast<char*>(secret.data()), secret.size());
  auto addresses = net::decode(invitation.addresses).value_or(std::vector<net::endpoint>());
  net::rank_candidates(addresses, net::local_interfaces());
  const std::chrono::seconds limit(invitation.silence_seconds);
  words attempts;
  for (const net::endpoint& address : addresses) {
    const auto talk = net::handshake::dial(secret, net::service::control, host, supervisor_number);
    if (unique_fd socket = dial(address, talk, limit)) return {std::move(socket), limit};
    const std::string cause = std::strerror(errno);
    attempts.push_back(address.text() + " (" + cause + ')');
  }
  throw failure(fmt::format("{} cannot call mpiexec back at {}; choose an interface with -iface, "
                            "or open the ports of ONWARD_TCP_PORTS in the firewall",
                            this_host(), join(attempts, ", ")),
                exit_status::failed);
}

}  // namespace onward::mpiexec
