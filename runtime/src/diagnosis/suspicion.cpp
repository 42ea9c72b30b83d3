#include "diagnosis/suspicion.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <set>

#include "control/calls.hpp"
#include "diagnosis/capture.hpp"
#include "diagnosis/engine_visit.hpp"
#include "diagnosis/process_threads.hpp"
#include "diagnosis/report.hpp"
#include "diagnosis/work_meter.hpp"
#include "support/encoding.hpp"

namespace onward::detail::diagnosis {
namespace {

using asio::awaitable;
using control::request;
using std::chrono::milliseconds;

/// Time is counted in these, so a job that was suspended as a whole has not been idle meanwhile.
constexpr std::uint64_t rounds_in_limit = 10;
constexpr std::uint64_t rounds_between_calls = 2;

/// One process of each other job that this rank talks to or waits for.
std::vector<peer_id> ties_to_other_jobs(communicator_table& table) {
  const directory& peers = table.peers();
  if (peers.size() == peers.job().size) return {};
  const snapshot own = take_snapshot(table, {}, true, {});
  std::map<std::uint64_t, peer_id> by_job;
  for (const auto& [number, rank] : own.foreigners) {
    const peer_id peer{number};
    if (peers.has_left(peer) || table.owner().messages().has_failed(peer)) continue;
    if (!peers.address_of(peer, {}).empty()) by_job.try_emplace(peers.name_of(peer).job, peer);
  }
  std::vector<peer_id> ties;
  ties.reserve(by_job.size());
  for (const auto& [job, peer] : by_job) ties.push_back(peer);
  return ties;
}

/// A timer or a port may be meant to wait for as long as it does.
bool waits_for_a_peer(const snapshot& rank) {
  return rank.polls || std::ranges::any_of(rank.threads, [&](const blocked_thread& thread) {
           const auto ops = obstacles(rank, thread);
           return thread.mode == wait_mode::finish ||
                  std::ranges::any_of(ops, [](const pending_operation* op) {
                    return op->kind != operation_kind::outside && !op->has_steps();
                  });
         });
}

/// The same for two hangs at the same places, whatever their tags and sizes.
std::string identity_of(const survey& answered, const std::vector<int>& silent) {
  std::set<std::string> places;
  for (const auto& [number, rank] : answered) {
    places.insert(list_frames(rank.frames, 0));
    for (const blocked_thread& thread : rank.threads) {
      places.insert(thread.call + list_frames(thread.frames, 0));
    }
  }
  return encode(std::vector(places.begin(), places.end())) + encode(silent);
}

/// A process ends with its last thread, which Onward's own must not prevent.
void exit_if_only_onward_is_left() {
  static bool exiting = false;
  if (exiting || state_of_thread(::getpid()) != 'Z' || count_application_threads() != 0) return;
  exiting = true;
  // Exit handlers may finish the job, and so wait for this thread.
  std::thread([] { std::exit(0); }).detach();
}

}  // namespace

class suspicion::state {
 public:
  state(control::calls& plane, communicator_table& table, work_meter& meter, milliseconds limit,
        const bool& silenced)
      : calls_(plane),
        table_(table),
        meter_(meter),
        round_(limit / rounds_in_limit),
        silenced_(silenced) {
    calls_.answers[request::pulse] = [this](int /*from*/, std::string_view /*body*/) {
      return encode(idle_rounds());
    };
    const engine::guard hold(table_.owner());
    table_.notice_exchange().listen(notice_kind::pulse,
                                    [this](peer_id from, std::string_view body) {
                                      ++pulse_frames_;
                                      calls_.spawn(take_pulse(from, std::string(body)));
                                    });
    calls_.spawn(keep_count());
    calls_.spawn(keep_watch());
  }
  state(const state&) = delete;
  state& operator=(const state&) = delete;
  ~state() {
    const engine::guard hold(table_.owner());
    table_.notice_exchange().listen(notice_kind::pulse, [](peer_id, std::string_view) {});
  }

 private:
  [[nodiscard]] std::uint64_t idle_rounds() const { return std::min(own_idle_, others_idle_); }

  awaitable<void> keep_count() {
    for (;;) {
      co_await calls_.pause(round_);
      ++others_idle_;
      // The engine of a rank at work is left alone.
      if (meter_.has_worked(round_, std::exchange(pulses_, 0)) || has_moved()) {
        own_idle_ = 0;
      } else if (++own_idle_ % rounds_between_calls == 0) {
        exit_if_only_onward_is_left();
        ask_other_jobs();
      }
    }
  }

  /// What is asked and answered between jobs does not count.
  bool has_moved() {
    const engine_visit visit(table_.owner().lock(), engine_visit::patient);
    if (!visit) return false;  // It is stuck in a callback, since the meter saw no work.
    const std::uint64_t completions = table_.owner().completions();
    const std::uint64_t frames = activity_of(table_) - completions;
    const std::uint64_t own_frames = std::exchange(pulse_frames_, 0);
    const bool completed = std::exchange(completions_seen_, completions) != completions;
    return frames - std::exchange(frames_seen_, frames) > own_frames ||
           (completed && own_frames == 0);
  }

  // Between jobs, an empty notice asks, and the answer is how many milliseconds a job has idled.

  void ask_other_jobs() {
    const engine_visit visit(table_.owner().lock(), engine_visit::patient);
    if (!visit || silenced_) return;
    for (const peer_id peer : ties_to_other_jobs(table_)) {
      if (unanswered_.insert(peer).second) send_pulse(peer, {});
    }
  }

  void send_pulse(peer_id to, std::string body) {
    ++pulse_frames_;
    ++pulses_;
    table_.notice_exchange().send(to, notice_kind::pulse, std::move(body));
    table_.owner().blocker()->rouse();  // Somebody must poll, if a connection is yet to be made.
  }

  awaitable<void> take_pulse(peer_id from, std::string body) {
    ++pulses_;
    if (!body.empty()) {
      unanswered_.erase(from);
      others_idle_ = std::min(others_idle_, decode<std::uint64_t>(body) / round_.count());
      co_return;
    }
    std::vector<int> silent;
    const std::uint64_t rounds = co_await idle_rounds_of_job(silent);
    for (;;) {
      if (const engine_visit visit(table_.owner().lock(), engine_visit::hasty); visit) {
        if (!table_.peers().has_left(from)) send_pulse(from, encode(rounds * round_.count()));
        co_return;
      }
      co_await calls_.pause(round_ / 4);
    }
  }

  /// If it finds a rank at work, it asks only that one until it is idle.
  awaitable<std::uint64_t> idle_rounds_of_job(std::vector<int>& silent) {
    std::vector<int> ranks(1, busiest_);
    auto replies = co_await calls_.ask_all(ranks, request::pulse);
    if (replies.empty() || decode<std::uint64_t>(replies.begin()->second) >= rounds_between_calls) {
      ranks = calls_.live_ranks();
      replies = co_await calls_.ask_all(ranks, request::pulse);
    }
    std::uint64_t least = idle_rounds();
    for (const int rank : ranks) {
      if (!replies.contains(rank)) {
        silent.push_back(rank);
      } else if (const auto rounds = decode<std::uint64_t>(replies[rank]); rounds <= least) {
        least = rounds;
        busiest_ = rank;
      }
    }
    co_return least;
  }

  awaitable<bool> leads() {
    std::vector<int> earlier = calls_.live_ranks();
    std::erase_if(earlier, [this](int rank) { return rank >= calls_.job().rank; });
    if (earlier.empty()) co_return true;
    const std::vector<int> neighbour(1, earlier.back());
    earlier.pop_back();
    auto replies = co_await calls_.ask_all(neighbour, request::pulse);
    if (replies.empty()) replies = co_await calls_.ask_all(earlier, request::pulse);
    co_return replies.empty();
  }

  awaitable<void> keep_watch() {
    bool judged = false;  // This spell of idleness.
    std::vector<int> silent_before;
    std::uint64_t silent_since = 0;
    for (;;) {
      co_await calls_.pause(round_ * (judged ? rounds_in_limit / 2 : rounds_between_calls));
      const std::uint64_t begun = own_idle_;
      if (begun < rounds_between_calls) silent_before.clear();
      if (silenced_ || begun < rounds_between_calls) continue;
      if (const bool leader = co_await leads(); !leader) continue;

      std::vector<int> silent;
      const std::uint64_t rounds = co_await idle_rounds_of_job(silent);
      // A rank may have been at work until it fell silent.
      if (std::exchange(silent_before, silent) != silent) {
        silent_since = begun;
        judged = false;
      }
      const bool long_silent =
          own_idle_ + 2 * rounds_between_calls >= silent_since + rounds_in_limit;
      const bool due = rounds >= rounds_in_limit && (silent.empty() || long_silent);
      if (!std::exchange(judged, due) && due) co_await report(silent, rounds);
    }
  }

  awaitable<void> report(std::vector<int> silent, std::uint64_t rounds) {
    std::vector<int> ranks = calls_.live_ranks();
    std::erase_if(ranks, [&](int rank) { return std::ranges::binary_search(silent, rank); });
    const auto replies =
        co_await calls_.ask_all(ranks, request::flush, encode(control::detail_level::frames));
    survey answered;
    for (const auto& [rank, reply] : replies) answered[rank] = decode<snapshot>(reply);
    const auto waits = [](const auto& entry) { return waits_for_a_peer(entry.second); };
    if (silenced_ || std::ranges::none_of(answered, waits)) co_return;
    if (!reported_.insert(identity_of(answered, silent)).second) co_return;
    const std::string text =
        suspicion_report(std::move(answered), silent, calls_.job().size, rounds * round_.count());
    std::fwrite(text.data(), 1, text.size(), stderr);
  }

  control::calls& calls_;
  communicator_table& table_;
  work_meter& meter_;
  const milliseconds round_;
  const bool& silenced_;

  std::uint64_t own_idle_ = 0;
  std::uint64_t others_idle_ = 0;  // Since any other job is known to have worked.
  std::uint64_t completions_seen_ = 0;
  std::uint64_t frames_seen_ = 0;
  std::uint64_t pulses_ = 0;        // To and from other jobs, in this round.
  std::uint64_t pulse_frames_ = 0;  // The same since the last look at the engine, under its lock.
  std::set<peer_id> unanswered_;
  int busiest_ = calls_.job().rank;
  std::set<std::string> reported_;
};

suspicion::suspicion(control::control_plane& plane, communicator_table& table, work_meter& meter,
                     milliseconds limit, const bool& silenced)
    : plane_(plane), state_(std::make_unique<state>(plane.work(), table, meter, limit, silenced)) {}

suspicion::~suspicion() { plane_.stop(); }

}  // namespace onward::detail::diagnosis
