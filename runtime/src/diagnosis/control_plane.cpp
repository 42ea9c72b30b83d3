#include "diagnosis/control_plane.hpp"

#include <algorithm>
#include <cstdio>
#include <numeric>
#include <set>
#include <thread>
#include <utility>

#include <asio/co_spawn.hpp>
#include <asio/io_context.hpp>
#include <asio/redirect_error.hpp>

#include "diagnosis/analysis.hpp"
#include "diagnosis/connection.hpp"
#include "diagnosis/encoding.hpp"
#include "observe/settings.hpp"
#include "process/socket.hpp"
#include "support/notes.hpp"
#include "support/threads.hpp"

namespace onward::detail::diagnosis {
namespace {

using namespace std::chrono_literals;
using asio::awaitable;
using std::chrono::milliseconds;

constexpr int coordinator = 0;
/// A rank that is slower than this counts as stopped, and so as live, until it is asked again.
constexpr milliseconds greeting_limit = 2s;
constexpr milliseconds exchange_limit = 20s;
constexpr std::size_t most_calls = 32;  // At once, in each direction.
constexpr int patiences_before_a_note = 10;

void flush_program_output() {
  // A thread of the program may be blocked with the stream locked.
  if (::ftrylockfile(stdout) != 0) return;
  std::fflush(stdout);
  ::funlockfile(stdout);
}

}  // namespace

class control_plane::state {
 public:
  state(const job_map& map, subject& rank, milliseconds patience)
      : map_(map), subject_(rank), patience_(patience), name_{job_name(map.secret), map.rank} {
    add_listener(listen_at(name_), true);
    if (listeners_.empty()) throw_system_failure("cannot listen on a Unix socket");
    if (map.host_names.size() > 1) listen_on_network();
  }
  ~state() {
    io_.stop();
    if (thread_.joinable()) thread_.join();
  }

  void start(deadlock_policy policy) {
    policy_ = policy;
    thread_ = start_service_thread("onward-control", [this] {
      for (listener& door : listeners_) spawn(accept_calls(door));
      spawn(patrol());
      io_.run();
    });
  }

  std::string addresses;

 private:
  struct listener {
    asio::posix::stream_descriptor socket;
    bool local;
  };

  void add_listener(unique_fd socket, bool local) {
    if (!socket) return;
    listeners_.push_back({{io_, socket.get()}, local});
    socket.release();
  }

  void listen_on_network() {
    interfaces_ = net::local_interfaces();
    std::vector<net::endpoint> open;
    for (auto& one : net::select_interfaces(interfaces_, setting_text("ONWARD_TCP_INTERFACES"))) {
      unique_fd socket = net::listen_on(one.address);
      if (socket) open.push_back(one.address);
      add_listener(std::move(socket), false);
    }
    addresses = net::encode(open);
  }

  /// A failure ends that one coroutine: diagnosis must never harm the job.
  void spawn(
      awaitable<void> work, std::function<void()> then = [] {}) {
    asio::co_spawn(io_, std::move(work),
                   [then = std::move(then)](const std::exception_ptr& /*failure*/) { then(); });
  }

  awaitable<void> pause(milliseconds length) {
    asio::steady_timer timer(io_, length);
    co_await timer.async_wait(asio::use_awaitable);
  }

  // Answering.

  awaitable<void> accept_calls(listener& door) {
    for (;;) {
      unique_fd socket;
      if (calls_in_ < most_calls) socket = net::accept_from(door.socket.native_handle());
      if (socket) {
        ++calls_in_;
        spawn(answer(std::move(socket), door.local), [this] { --calls_in_; });
      } else if (calls_in_ < most_calls && errno == EAGAIN) {
        co_await door.socket.async_wait(door.socket.wait_read, asio::use_awaitable);
      } else {
        co_await pause(5ms);  // Too many calls, or out of descriptors.
      }
    }
  }

  awaitable<void> answer(unique_fd socket, bool local) {
    connection call(io_.get_executor(), std::move(socket));
    call.expire_after(greeting_limit);
    caller who{};
    co_await call.read(std::as_writable_bytes(std::span(&who, 1)));

    if (who == caller::user && local && own_process_behind(call.native_handle())) {
      co_await call.send(std::string());
      call.expire_never();
      job_status status;
      status.size = map_.size;
      status.ranks = co_await ask_all(everybody(), request::observe);
      call.expire_after(exchange_limit);
      co_await call.send(encode(status));
    } else if (who == caller::rank) {
      co_await call.authenticate(net::handshake::accept(map_.secret, purpose, map_.rank));
      call.expire_after(exchange_limit);
      const std::string question = co_await call.receive();
      co_await call.send(reply_to(question));
    }
  }

  std::string reply_to(std::string_view question) {
    switch (static_cast<request>(question.at(0))) {
      case request::notice:
        take_notice(decode<snapshot>(question.substr(1)));
        return {};
      case request::halt:
        subject_.halt();
        [[fallthrough]];
      case request::flush:
        flush_program_output();
        [[fallthrough]];
      case request::observe:
        return encode(subject_.observe());
    }
    throw std::runtime_error("an unknown request");
  }

  // Asking. These throw if the rank does not answer.

  awaitable<std::string> ask(int rank, std::string question) {
    if (rank == map_.rank) co_return reply_to(question);
    if (map_.host_of[rank] == map_.host_of[map_.rank]) {
      // Not within the co_await, where GCC 12 would destroy the aggregate twice.
      unique_fd socket = connect_to({name_.job, rank});
      co_return co_await ask_over(std::move(socket), rank, question);
    }
    std::vector<net::endpoint> candidates = net::decode(subject_.addresses_of(rank)).value();
    net::rank_candidates(candidates, interfaces_);
    std::size_t& known_good = route_to_host_[map_.host_of[rank]];
    const std::size_t first = known_good;
    for (std::size_t tried = 0; tried < candidates.size(); ++tried) {
      const std::size_t index = (first + tried) % candidates.size();
      try {
        std::string reply =
            co_await ask_over(net::start_connect(candidates[index]), rank, question);
        known_good = index;
        co_return reply;
      } catch (const std::runtime_error&) {
        continue;
      }
    }
    throw std::runtime_error("no address answers");
  }

  awaitable<std::string> ask_over(unique_fd socket, int rank, const std::string& question) {
    connection call(io_.get_executor(), std::move(socket));
    call.expire_after(greeting_limit);
    const caller who = caller::rank;
    co_await call.write(std::as_bytes(std::span(&who, 1)));
    co_await call.authenticate(net::handshake::dial(map_.secret, purpose, map_.rank, rank));
    call.expire_after(exchange_limit);
    co_await call.send(question);
    co_return co_await call.receive();
  }

  /// Takes ranks from `left` until it is empty.
  awaitable<void> ask_in_turn(std::vector<int>& left, request what, survey& answers) {
    while (!left.empty()) {
      const int rank = left.back();
      left.pop_back();
      try {
        const std::string reply = co_await ask(rank, std::string(1, static_cast<char>(what)));
        answers[rank] = decode<snapshot>(reply);
      } catch (const std::exception&) {
        continue;
      }
    }
  }

  /// Every snapshot is taken after the call and before its return, which the proof relies on.
  awaitable<survey> ask_all(std::vector<int> ranks, request what) {
    survey answers;
    asio::steady_timer all_done(io_, asio::steady_timer::time_point::max());
    std::size_t askers = std::min(most_calls, ranks.size());
    for (std::size_t started = askers; started != 0; --started) {
      spawn(ask_in_turn(ranks, what, answers), [&] {
        if (--askers == 0) all_done.cancel();
      });
    }
    std::error_code cancelled;
    if (askers != 0) {
      co_await all_done.async_wait(asio::redirect_error(asio::use_awaitable, cancelled));
    }
    co_return answers;
  }

  [[nodiscard]] std::vector<int> everybody() const {
    std::vector<int> ranks(map_.size);
    std::iota(ranks.begin(), ranks.end(), 0);
    return ranks;
  }

  // Every rank watches itself.

  awaitable<void> patrol() {
    constexpr int looks_per_patience = 2;
    std::optional<std::uint64_t> last;
    std::uint64_t quiet_looks = 0;
    bool told = false;
    for (;;) {
      co_await pause(patience_ / looks_per_patience);
      const std::optional<std::uint64_t> activity = subject_.activity_if_blocked();
      if (!activity || activity != last) {
        last = activity;
        quiet_looks = 0;
        told = false;
        continue;
      }
      if (++quiet_looks == looks_per_patience * patiences_before_a_note) {
        subject_.on_stall(subject_.observe());
      }
      const bool due = quiet_looks >= looks_per_patience && policy_ != deadlock_policy::ignore;
      if (due && !told) told = co_await tell();
    }
  }

  awaitable<bool> tell() {
    const snapshot own = subject_.observe();
    if (own.running) co_return false;
    try {
      co_await ask(coordinator, static_cast<char>(request::notice) + encode(own));
      co_return true;
    } catch (const std::exception&) {
      co_return false;
    }
  }

  // The coordinator judges. A deadlock's last event is some rank falling still, so its notice
  // always comes after the deadlock is complete.

  void take_notice(snapshot still) {
    const int rank = still.rank;
    if (rank < 0 || rank >= map_.size) return;
    notices_[rank] = std::move(still);
    news_ = true;
    if (!std::exchange(judging_, true)) spawn(judge(), [this] { judging_ = false; });
  }

  awaitable<void> judge() {
    while (news_) {
      co_await pause(patience_ / 2);  // Notices come in crowds.
      news_ = false;
      if (!is_new(stuck_ranks(notices_, map_.size))) continue;

      const survey first = co_await ask_all(everybody(), request::observe);
      // A rank whose notice stands will send no other, even if it did not answer just now.
      std::erase_if(notices_, [&](const auto& notice) {
        const auto fresh = first.find(notice.first);
        return fresh != first.end() && fresh->second.activity > notice.second.activity;
      });
      if (is_new(stuck_ranks(first, map_.size))) co_await seek_proof(first);
      news_ |= is_new(stuck_ranks(notices_, map_.size));
    }
  }

  awaitable<void> seek_proof(const survey& first) {
    std::vector<int> answered;
    for (const auto& [rank, shot] : first) answered.push_back(rank);
    survey second = co_await ask_all(answered, request::observe);
    const survey still = unchanged(first, std::move(second));
    const std::vector<int> stuck = stuck_ranks(still, map_.size);
    if (!is_new(stuck)) co_return;

    reported_.insert(stuck.begin(), stuck.end());
    const request last = policy_ == deadlock_policy::abort ? request::halt : request::flush;
    co_await ask_all(answered, last);
    subject_.on_deadlock(still, stuck);
  }

  [[nodiscard]] bool is_new(const std::vector<int>& stuck) const {
    return !std::ranges::includes(reported_, stuck);
  }

  static constexpr net::service purpose = net::service::control;

  const job_map& map_;
  subject& subject_;
  const milliseconds patience_;
  const socket_name name_;
  deadlock_policy policy_{};
  std::vector<net::interface_address> interfaces_;
  std::map<int, std::size_t> route_to_host_;  // Which of its addresses answered last.
  std::size_t calls_in_ = 0;

  survey notices_;  // The latest from each rank; it may have moved on since.
  std::set<int> reported_;
  bool news_ = false;
  bool judging_ = false;

  asio::io_context io_{1};
  std::vector<listener> listeners_;
  std::thread thread_;
};

control_plane::control_plane(const job_map& map, subject& rank, milliseconds patience)
    : state_(std::make_unique<state>(map, rank, patience)) {}

control_plane::~control_plane() = default;

const std::string& control_plane::addresses() const noexcept { return state_->addresses; }

void control_plane::start(deadlock_policy policy) { state_->start(policy); }

}  // namespace onward::detail::diagnosis
