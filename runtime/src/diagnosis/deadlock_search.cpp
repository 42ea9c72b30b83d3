#include "diagnosis/deadlock_search.hpp"

#include <algorithm>
#include <cstdio>
#include <set>
#include <utility>

#include "control/calls.hpp"
#include "diagnosis/analysis.hpp"
#include "support/encoding.hpp"

namespace onward::detail::diagnosis {
namespace {

using asio::awaitable;
using control::detail_level;
using control::request;
using std::chrono::milliseconds;

constexpr int patiences_before_a_note = 10;

void flush_program_output() {
  // A thread of the program may be blocked with the stream locked.
  if (::ftrylockfile(stdout) != 0) return;
  std::fflush(stdout);
  ::funlockfile(stdout);
}

}  // namespace

class deadlock_search::state {
 public:
  state(control::calls& plane, subject& rank, deadlock_policy policy, milliseconds patience)
      : calls_(plane), map_(plane.job()), subject_(rank), policy_(policy), patience_(patience) {
    calls_.answers[request::notice] = [this](int /*from*/, std::string_view body) {
      take_notice(decode<snapshot>(body));
      return std::string();
    };
    for (const request what : {request::observe, request::flush, request::halt}) {
      calls_.answers[what] = [this, what](int /*from*/, std::string_view body) {
        if (what == request::halt) subject_.halt();
        if (what != request::observe) flush_program_output();
        return encode(subject_.observe(decode<detail_level>(body)));
      };
    }
    calls_.answer_to_user = [this](detail_level wanted) { return status(wanted); };
    calls_.spawn(patrol());
  }

 private:
  awaitable<std::string> status(detail_level wanted) {
    job_status whole;
    whole.size = map_.size;
    whole.ranks = co_await ask_all(calls_.live_ranks(), request::observe, wanted);
    whole.failed.assign(calls_.failed.begin(), calls_.failed.end());
    co_return encode(whole);
  }

  /// Every snapshot is taken after the call and before its return, which the proof relies on.
  awaitable<survey> ask_all(std::vector<int> ranks, request what,
                            detail_level wanted = detail_level::none) {
    const auto replies = co_await calls_.ask_all(std::move(ranks), what, encode(wanted));
    survey answers;
    for (const auto& [rank, reply] : replies) answers[rank] = decode<snapshot>(reply);
    co_return answers;
  }

  // Every rank watches itself.

  awaitable<void> patrol() {
    constexpr int looks_per_patience = 2;
    std::optional<std::uint64_t> last;
    std::uint64_t quiet_looks = 0;
    bool told = false;
    for (;;) {
      co_await calls_.pause(patience_ / looks_per_patience);
      const std::optional<std::uint64_t> activity = subject_.activity_if_blocked();
      if (!activity || activity != last) {
        last = activity;
        quiet_looks = 0;
        told = false;
        continue;
      }
      if (++quiet_looks == looks_per_patience * patiences_before_a_note) {
        subject_.on_stall(subject_.observe(detail_level::none));
      }
      const bool due = quiet_looks >= looks_per_patience && policy_ != deadlock_policy::ignore;
      if (due && !told) told = co_await tell();
    }
  }

  awaitable<bool> tell() {
    const snapshot own = subject_.observe(detail_level::none);
    if (own.running) co_return false;
    try {
      const int coordinator = calls_.live_ranks().front();
      co_await calls_.ask(coordinator, request::notice, encode(own));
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
    if (!std::exchange(judging_, true)) calls_.spawn(judge(), [this] { judging_ = false; });
  }

  awaitable<void> judge() {
    while (news_) {
      co_await calls_.pause(patience_ / 2);  // Notices come in crowds.
      news_ = false;
      for (const int dead : calls_.failed) notices_.erase(dead);
      if (!is_new(stuck_ranks(notices_, map_.size))) continue;

      const survey first = co_await ask_all(calls_.live_ranks(), request::observe);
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
    survey still = unchanged(first, std::move(second));
    const std::vector<int> stuck = stuck_ranks(still, map_.size);
    if (!is_new(stuck)) co_return;

    reported_.insert(stuck.begin(), stuck.end());
    const request last = policy_ == deadlock_policy::abort ? request::halt : request::flush;
    const survey placed = co_await ask_all(answered, last, detail_level::frames);
    for (auto& [rank, shot] : still) {
      const auto found = placed.find(rank);
      if (found == placed.end() || found->second.threads.size() != shot.threads.size()) continue;
      for (std::size_t i = 0; i != shot.threads.size(); ++i) {
        shot.threads[i].frames = found->second.threads[i].frames;
      }
    }
    if (calls_.before_the_end && policy_ == deadlock_policy::abort) {
      co_await calls_.before_the_end("it deadlocked");
    }
    subject_.on_deadlock(still, stuck);
  }

  [[nodiscard]] bool is_new(const std::vector<int>& stuck) const {
    return !std::ranges::includes(reported_, stuck);
  }

  control::calls& calls_;
  const job_map& map_;
  subject& subject_;
  const deadlock_policy policy_;
  const milliseconds patience_;

  survey notices_;  // The latest from each rank; it may have moved on since.
  std::set<int> reported_;
  bool news_ = false;
  bool judging_ = false;
};

deadlock_search::deadlock_search(control::control_plane& plane, subject& rank,
                                 deadlock_policy policy, milliseconds patience)
    : plane_(plane), state_(std::make_unique<state>(plane.work(), rank, policy, patience)) {}

deadlock_search::~deadlock_search() { plane_.stop(); }

}  // namespace onward::detail::diagnosis
