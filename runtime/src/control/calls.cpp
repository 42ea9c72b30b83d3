#include "control/calls.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>

#include <algorithm>

#include <asio/co_spawn.hpp>
#include <asio/redirect_error.hpp>

#include "observe/settings.hpp"
#include "process/socket.hpp"
#include "support/notes.hpp"

namespace onward::detail::control {
namespace {

using asio::awaitable;

constexpr std::string_view address_key = "control";
constexpr net::service purpose = net::service::control;
constexpr std::chrono::milliseconds retry_pause{5};

/// After a failed accept. Out of descriptors, the kernel says so even if nobody calls.
bool nobody_calls(int listener) noexcept {
  pollfd callers{listener, POLLIN, 0};
  return errno == EAGAIN || (errno == EMFILE && ::poll(&callers, 1, 0) != 1);
}

bool means_gone(const std::error_code& code) noexcept {
  return code == std::errc::connection_refused || code == std::errc::timed_out ||
         code == std::errc::host_unreachable || code == std::errc::network_unreachable;
}

}  // namespace

calls::listener::listener(asio::io_context& io, unique_fd opened, bool on_this_host)
    : socket(io, opened.get()), unshared([&] { return opened.release(); }), local(on_this_host) {}

calls::calls(directory& peers) : peers_(peers), name_{job_name(job().secret), job().rank} {
  unique_fd door = listen_at(name_);
  if (!door) throw_system_failure("cannot listen on a Unix socket");
  listeners_.emplace_back(io_, std::move(door), true);
  if (job().host_names.size() > 1) listen_on_network();
  for (listener& each : listeners_) spawn(accept_calls(each));
  take_spares();
}

/// After a failure: returns whether it was for lack of descriptors, and there are some now.
bool calls::release_spares() noexcept {
  if (errno != EMFILE || spares_.empty()) return false;
  spares_.clear();
  return true;
}

void calls::take_spares() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  while (spares_.size() < std::clamp<rlim_t>(limit.rlim_cur / 32, 2, 6)) {
    unique_fd spare(::open("/", O_PATH | O_CLOEXEC));
    if (!spare) return;
    spares_.push_back(std::move(spare));
  }
}

void calls::listen_on_network() {
  interfaces_ = net::local_interfaces();
  std::vector<net::endpoint> open;
  for (auto& one : net::select_interfaces(interfaces_, setting_text("ONWARD_TCP_INTERFACES"))) {
    unique_fd socket = net::listen_on(one.address);
    if (!socket) continue;
    open.push_back(one.address);
    listeners_.emplace_back(io_, std::move(socket), false);
  }
  peers_.publish(address_key, net::encode(open));
}

void calls::spawn(awaitable<void> work, std::function<void()> then) {
  asio::co_spawn(io_, std::move(work),
                 [then = std::move(then)](const std::exception_ptr& /*failure*/) { then(); });
}

awaitable<void> calls::pause(std::chrono::milliseconds length) {
  asio::steady_timer timer(io_, length);
  co_await timer.async_wait(asio::use_awaitable);
}

awaitable<void> calls::accept_calls(listener& door) {
  const int fd = door.socket.native_handle();
  for (;;) {
    if (calls_in_ >= most_at_once) {
      co_await pause(retry_pause);
      continue;
    }
    unique_fd socket;
    parent_only guard([&] { return (socket = net::accept_from(fd)).get(); });
    if (socket) {
      ++calls_in_;
      spawn(answer(std::move(socket), std::move(guard), door.local), [this] {
        if (--calls_in_ == 0) take_spares();
      });
    } else if (nobody_calls(fd)) {
      co_await door.socket.async_wait(door.socket.wait_read, asio::use_awaitable);
    } else if (!release_spares()) {
      co_await pause(retry_pause);
    }
  }
}

awaitable<void> calls::answer(unique_fd socket, parent_only guard, bool local) {
  connection call(io_.get_executor(), std::move(socket));
  const parent_only unshared = std::move(guard);  // So that it ends before the socket is closed.
  call.expire_after(greeting_limit);
  caller who{};
  co_await call.read(std::as_writable_bytes(std::span(&who, 1)));

  if (who == caller::user && local && own_process_behind(call.native_handle())) {
    co_await call.send(std::string(status_version));
    detail_level wanted{};
    co_await call.read(std::as_writable_bytes(std::span(&wanted, 1)));
    call.expire_never();
    const std::string status = co_await answer_to_user(wanted);
    call.expire_after(exchange_limit);
    co_await call.send(status);
  } else if (who == caller::rank) {
    const int from =
        co_await call.authenticate(net::handshake::accept(job().secret, purpose, job().rank));
    call.expire_after(exchange_limit);
    const std::string question = co_await call.receive();
    const auto what = static_cast<request>(question.at(0));
    if (what == request::hold) {
      call.expire_never();
      co_await call.receive();
    } else {
      co_await call.send(answers.at(what)(from, std::string_view(question).substr(1)));
    }
  }
}

awaitable<std::string> calls::ask(int rank, request what, std::string body) {
  if (rank == job().rank) co_return answers.at(what)(rank, body);
  connection call = co_await dial(rank, false);
  call.expire_after(exchange_limit);
  co_await call.send(static_cast<char>(what) + body);
  co_return co_await call.receive();
}

/// Takes ranks from `left` until it is empty.
awaitable<void> calls::ask_in_turn(std::vector<int>& left, request what, const std::string& body,
                                   std::map<int, std::string>& replies) {
  while (!left.empty()) {
    const int rank = left.back();
    left.pop_back();
    try {
      std::string reply = co_await ask(rank, what, body);
      replies[rank] = std::move(reply);
    } catch (const std::exception&) {
      continue;
    }
  }
}

awaitable<std::map<int, std::string>> calls::ask_all(std::vector<int> ranks, request what,
                                                     std::string body) {
  std::map<int, std::string> replies;
  // An answer may take seconds to make, for which no other call could be served.
  if (std::erase(ranks, job().rank) != 0) replies[job().rank] = answers.at(what)(job().rank, body);
  asio::steady_timer all_done(io_, asio::steady_timer::time_point::max());
  std::size_t askers = std::min(most_at_once, ranks.size());
  for (std::size_t started = askers; started != 0; --started) {
    spawn(ask_in_turn(ranks, what, body, replies), [&] {
      if (--askers == 0) all_done.cancel();
    });
  }
  std::error_code cancelled;
  if (askers != 0) {
    co_await all_done.async_wait(asio::redirect_error(asio::use_awaitable, cancelled));
  }
  co_return replies;
}

std::vector<int> calls::live_ranks() const {
  std::vector<int> ranks;
  for (int rank = 0; rank != job().size; ++rank) {
    if (!failed.contains(rank)) ranks.push_back(rank);
  }
  return ranks;
}

awaitable<void> calls::hold(int rank, bool& reached) {
  connection call = co_await dial(rank, true);
  reached = true;
  try {
    co_await call.send(std::string(1, static_cast<char>(request::hold)));
    co_await call.receive();
  } catch (const std::system_error& end) {
    if (means_gone(end.code())) throw rank_is_gone(end.code());
  }
}

/// A patient call has no deadline but the kernel's, which a stopped rank does not set off.
awaitable<connection> calls::dial(int rank, bool patient) {
  // Out of descriptors, calls take turns with the spare ones.
  for (int tries = 0; tries != 400 && !unique_fd(::open("/", O_PATH | O_CLOEXEC)); ++tries) {
    if (!release_spares()) co_await pause(retry_pause);
  }
  if (peers_.on_this_host(peer_id{rank})) {
    // Not within the co_await, where GCC 12 would destroy the aggregate twice.
    unique_fd socket = connect_to({name_.job, rank});
    if (!socket && errno == ECONNREFUSED) throw rank_is_gone(errno, std::generic_category());
    co_return co_await greet(std::move(socket), rank, patient);
  }
  auto candidates = net::decode(peers_.address_of(peer_id{rank}, address_key)).value();
  net::rank_candidates(candidates, interfaces_);
  std::size_t& known_good = route_to_host_[job().host_of[rank]];
  const std::size_t first = known_good;
  std::vector<std::error_code> outcomes;
  while (outcomes.size() != candidates.size()) {
    const std::size_t index = (first + outcomes.size()) % candidates.size();
    try {
      unique_fd socket = net::start_connect(candidates[index]);
      if (socket && patient) {
        net::keep_alive(socket.get(), net::silence_limit());
        net::limit_unacknowledged(socket.get(), net::silence_limit());
      }
      connection call = co_await greet(std::move(socket), rank, patient);
      known_good = index;
      co_return call;
    } catch (const std::system_error& failure) {
      outcomes.push_back(failure.code());
    }
  }
  if (!outcomes.empty() && std::ranges::all_of(outcomes, means_gone)) {
    // A host that refuses on any of its addresses is still there.
    const auto refusal = std::ranges::find(outcomes, std::errc::connection_refused,
                                           &std::error_code::default_error_condition);
    throw rank_is_gone(refusal != outcomes.end() ? *refusal : outcomes.front());
  }
  throw std::runtime_error("no address answers");
}

awaitable<connection> calls::greet(unique_fd socket, int rank, bool patient) {
  if (!socket) throw std::system_error(errno, std::generic_category());
  connection call(io_.get_executor(), std::move(socket));
  if (!patient) call.expire_after(greeting_limit);
  const caller who = caller::rank;
  co_await call.write(std::as_bytes(std::span(&who, 1)));
  co_await call.authenticate(net::handshake::dial(job().secret, purpose, job().rank, rank));
  co_return call;
}

}  // namespace onward::detail::control
