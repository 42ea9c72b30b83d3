#include "instance/port.hpp"

#include <poll.h>
#include <sodium/utils.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <functional>
#include <stdexcept>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <fmt/std.h>

#include "engine/condition.hpp"
#include "instance/descriptor_watch.hpp"
#include "process/handshake.hpp"
#include "process/socket.hpp"
#include "support/notes.hpp"

namespace onward::detail {
namespace {

using namespace std::chrono_literals;
using deadline = net::clock::time_point;

// A name is this prefix, which gives its version, the key in hex, and +ADDRESS@PORT for each door.
constexpr std::string_view port_prefix = "onward1-";
constexpr std::size_t port_key_size = 16;
constexpr std::size_t longest_port_name = 255;

constexpr std::size_t most_silent_callers = 64;
constexpr auto rest_of_hello_limit = 5s;
constexpr std::chrono::years longest_patience{100};  // Much more would overflow the clock.

/// One of the engine's waits, so that reports show it. What ends it may come from outside the job,
/// so it is never part of a proven deadlock.
void await_readable(const blocking_call& call, int fd) {
  const descriptor_watch watch(call.owner, fd);
  const auto count_as_outside = [&](int change) {
    const engine::guard hold(call.owner);
    call.owner.outside_waits += change;
  };
  until readable(call.owner, peer_id::any, [&] { return watch.seen(); });
  readable.set_site(call.site);
  count_as_outside(1);
  readable.wait();
  count_as_outside(-1);
}

void await_events(const blocking_call& call, std::span<pollfd> watched,
                  deadline limit = deadline::max()) {
  while (::poll(watched.data(), watched.size(), 0) <= 0) {
    if (net::clock::now() >= limit) throw std::runtime_error("it was not accepted in time");
    const unique_fd any(::epoll_create1(EPOLL_CLOEXEC));
    net::alarm alarm;
    alarm.set(limit);
    const auto add = [&](int fd, std::uint32_t events) {
      epoll_event wanted{events, {}};
      if (::epoll_ctl(any.get(), EPOLL_CTL_ADD, fd, &wanted) != 0) {
        throw std::runtime_error("cannot wait for a socket: " + net::describe_error(errno));
      }
    };
    add(alarm.descriptor(), EPOLLIN);
    for (const pollfd& each : watched) add(each.fd, each.events);
    await_readable(call, any.get());
  }
}

std::size_t bytes_moved(ssize_t result) {
  if (result > 0) return static_cast<std::size_t>(result);
  if (result == 0) throw std::runtime_error("the other end hung up");
  if (errno != EAGAIN && errno != EINTR) throw std::runtime_error(net::describe_error(errno));
  return 0;
}

/// Both at once, as two ends that each wrote first could fill the socket and wait for ever.
void write_and_read(const blocking_call& call, int socket, std::span<const std::byte> out,
                    std::span<std::byte> in, deadline limit = deadline::max()) {
  while (!out.empty() || !in.empty()) {
    const auto events = static_cast<short>((out.empty() ? 0 : POLLOUT) | (in.empty() ? 0 : POLLIN));
    pollfd watched{socket, events, 0};
    await_events(call, {&watched, 1}, limit);
    if (!out.empty()) {
      out = out.subspan(
          bytes_moved(::send(socket, out.data(), out.size(), MSG_DONTWAIT | MSG_NOSIGNAL)));
    }
    if (!in.empty())
      in = in.subspan(bytes_moved(::recv(socket, in.data(), in.size(), MSG_DONTWAIT)));
  }
}

/// `limit` holds until the other end has shown that it knows the secret; it may be stopped later.
void prove(const blocking_call& call, int socket, net::handshake proof, deadline limit) {
  auto progress = net::handshake::progress::waiting;
  while (progress == net::handshake::progress::waiting) {
    const std::span<std::byte> wanted = proof.input();
    write_and_read(call, socket, proof.output(), wanted,
                   proof.introduced() ? deadline::max() : limit);
    progress = proof.received(wanted.size());
  }
  if (progress == net::handshake::progress::rejected) {
    throw std::runtime_error("something else listens there");
  }
  write_and_read(call, socket, proof.output(), {});
}

struct port_address {
  job_secret secret{};
  std::vector<net::endpoint> places;
};

std::optional<port_address> parse_port_name(std::string_view name) {
  if (!name.starts_with(port_prefix) || name.size() > longest_port_name) return std::nullopt;
  name.remove_prefix(port_prefix.size());
  port_address parsed;
  if (name.size() <= 2 * port_key_size ||
      ::sodium_hex2bin(reinterpret_cast<unsigned char*>(parsed.secret.data()), port_key_size,
                       name.data(), 2 * port_key_size, nullptr, nullptr, nullptr) != 0) {
    return std::nullopt;
  }
  for (name.remove_prefix(2 * port_key_size); !name.empty();) {
    const std::size_t at = name.find('@');
    if (name.front() != '+' || at == std::string_view::npos) return std::nullopt;
    std::optional<net::endpoint> place = net::endpoint::parse(std::string(name.substr(1, at - 1)));
    if (!place) return std::nullopt;
    const auto [end, failure] =
        std::from_chars(name.data() + at + 1, name.data() + name.size(), place->port);
    if (failure != std::errc{}) return std::nullopt;
    parsed.places.push_back(*place);
    name.remove_prefix(end - name.data());
  }
  return parsed;
}

}  // namespace

std::string trade_on_socket(const blocking_call& call, int socket, std::string_view ours) {
  constexpr std::uint64_t magic = 0x3144'5241'574e'4f00;  // "\0ONWARD1"
  constexpr std::uint64_t longest = std::uint64_t{1} << 30U;
  const std::array<std::uint64_t, 2> own_head{magic, ours.size()};
  std::array<std::uint64_t, 2> head{};
  write_and_read(call, socket, std::as_bytes(std::span(own_head)),
                 std::as_writable_bytes(std::span(head)));
  if (head[0] != magic || head[1] > longest) {
    throw std::runtime_error("the other end is not this version of Onward, or sent other data");
  }
  std::string theirs(head[1], '\0');
  write_and_read(call, socket, std::as_bytes(std::span(ours)),
                 std::as_writable_bytes(std::span(theirs)));
  return theirs;
}

port::port() {
  if (::getrandom(secret_.data(), port_key_size, 0) != ssize_t{port_key_size}) {
    throw_system_failure("cannot draw a port's secret");
  }
  name_ =
      fmt::format("{}{:02x}", port_prefix, fmt::join(std::span(secret_).first(port_key_size), ""));
  // Loopback comes first, as it must not be among those that do not fit.
  std::vector<net::endpoint> places = doors_.places;
  std::stable_partition(places.begin(), places.end(), std::mem_fn(&net::endpoint::loopback));
  for (net::endpoint place : places) {
    const std::uint16_t number = std::exchange(place.port, 0);
    const std::string door = fmt::format("+{}@{}", place.text(), number);
    if (name_.size() + door.size() <= longest_port_name) name_ += door;
  }
}

unique_fd port::accept(const blocking_call& call) {
  const std::lock_guard hold(accepting_);
  for (;;) {
    std::vector<pollfd> watched;
    watched.reserve(silent_.size() + doors_.sockets.size());
    for (const unique_fd& caller : silent_) watched.push_back({caller.get(), POLLIN, 0});
    for (const unique_fd& door : doors_.sockets) watched.push_back({door.get(), POLLIN, 0});
    await_events(call, watched);

    const auto ready =
        std::ranges::find_if(watched, [](const pollfd& one) { return one.revents != 0; });
    if (ready - watched.begin() >= std::ssize(silent_)) {
      if (silent_.size() == most_silent_callers) silent_.pop_front();
      unique_fd caller = net::accept_from(ready->fd);
      if (caller) {
        silent_.push_back(std::move(caller));
      } else if (errno == EMFILE || errno == ENFILE) {
        throw std::runtime_error("cannot accept a connection: " + net::describe_error(errno));
      }
      continue;
    }
    const auto speaker = silent_.begin() + (ready - watched.begin());
    unique_fd caller = std::move(*speaker);
    silent_.erase(speaker);
    try {
      net::keep_alive(caller.get(), net::silence_limit());
      prove(call, caller.get(), net::handshake::accept(secret_, net::service::port, 0),
            net::clock::now() + rest_of_hello_limit);
      return caller;
    } catch (const std::runtime_error&) {
      continue;  // A stranger, or a caller that has given up.
    }
  }
}

unique_fd port::connect(const blocking_call& call, std::string_view name,
                        std::optional<std::chrono::milliseconds> patience) {
  const std::optional<port_address> address = parse_port_name(name);
  if (!address) {
    throw std::runtime_error(
        "that is not the name of a port; pass the whole text that opening the port gave");
  }
  const bool endless = !patience || *patience > longest_patience;
  const deadline limit = endless ? deadline::max() : net::clock::now() + *patience;
  const std::vector<net::interface_address> local = net::local_interfaces();
  std::string outcomes;
  for (const net::endpoint& place :
       net::worth_calling(address->places, net::all_on_this_host(address->places, local), local)) {
    try {
      unique_fd socket = net::start_connect(place);
      if (!socket) throw std::runtime_error(net::describe_error(errno));
      net::keep_alive(socket.get(), net::silence_limit());
      net::limit_unacknowledged(socket.get(), net::silence_limit());
      prove(call, socket.get(), net::handshake::dial(address->secret, net::service::port, 0, 0),
            limit);
      net::limit_unacknowledged(socket.get(), 0s);
      return socket;
    } catch (const std::runtime_error& failure) {
      outcomes +=
          fmt::format("{}{}: {}", outcomes.empty() ? "" : "; ", place.text(), failure.what());
    }
  }
  throw std::runtime_error("cannot connect to the port (" + outcomes +
                           "); check that it is open, that its name is whole, and firewalls");
}

}  // namespace onward::detail
