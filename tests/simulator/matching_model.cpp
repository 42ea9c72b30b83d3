#include "simulator/matching_model.hpp"

#include <algorithm>
#include <list>
#include <map>

namespace onward::simulator {
namespace {

/// An instruction with its outcome.
struct event {
  int rank;
  std::size_t index;
  const instruction& asked;
  const outcome& got;

  [[nodiscard]] bool cancelled() const { return got.error == errc::cancelled; }
  [[nodiscard]] std::string name() const {
    return "rank " + std::to_string(rank) + " instruction " + std::to_string(index);
  }
};

class matching_model {
 public:
  matching_model(const program& code, const history& run) : code_(code), run_(run) {}

  std::vector<std::string> judge() && {
    for_each_started([&](const event& e) {
      if (e.asked.what == action::send) post(e);
      check_cancellation(e);
    });
    for_each_started([&](const event& e) {
      if (e.asked.seeks_message() && !e.cancelled()) seek(e);
    });
    for (const auto& [route, left] : queues_) {
      for (const event& send : left) check_unreceived(send);
    }
    return std::move(breaches_);
  }

 private:
  using route_key = std::tuple<int, int, int>;  // Group; source in it; receiver in the job.

  void for_each_started(auto visit) const {
    for (int rank = 0; rank < code_.ranks(); ++rank) {
      for (std::size_t index = 0; index < code_.scripts[rank].size(); ++index) {
        const outcome& got = run_.outcomes[rank][index];
        if (got.started != never) visit(event{rank, index, code_.scripts[rank][index], got});
      }
    }
  }
  void require(bool holds, const event& e, const std::string& breach) {
    if (!holds) breaches_.push_back(e.name() + ": " + breach);
  }
  [[nodiscard]] int receiver_of(const event& send) const {
    return code_.groups[send.asked.group][send.asked.peer];
  }

  void post(const event& send) {
    const std::vector<int>& members = code_.groups[send.asked.group];
    const auto source = static_cast<int>(std::ranges::find(members, send.rank) - members.begin());
    queues_[{send.asked.group, source, receiver_of(send)}].push_back(send);
    require(!send.got.error || send.cancelled(), send, "the send failed");
  }

  void check_cancellation(const event& e) {
    require(!e.cancelled() || e.got.cancel_asked != never, e, "cancelled unasked");
    require(e.got.cancel_asked == never || e.got.done != never, e, "a cancel never took effect");
    if (!e.cancelled()) return;
    const auto intact = [](std::byte b) { return b == untouched; };
    require(std::ranges::all_of(e.got.memory, intact), e, "a cancelled receive was written to");
  }

  static bool tag_fits(const event& seeker, const event& send) {
    return seeker.asked.tag == any_tag || seeker.asked.tag == send.asked.tag;
  }

  void seek(const event& seeker) {
    const std::optional<status> found = seeker.got.probed ? seeker.got.probed : seeker.got.received;
    if (!found) return check_unmatched(seeker);
    require(seeker.asked.peer == any_source || seeker.asked.peer == found->source, seeker,
            "matched another source");

    // A probe may see a message that is withdrawn later. A receive never gets one.
    const bool takes =
        seeker.asked.what == action::receive || seeker.asked.what == action::claim_and_receive;
    const auto is_next = [&](const event& send) {
      const bool glimpsed =
          !takes && send.asked.tag == found->tag && send.asked.size == found->size;
      return tag_fits(seeker, send) && (!send.cancelled() || glimpsed);
    };
    std::list<event>& queue = queues_[{seeker.asked.group, found->source, seeker.rank}];
    const auto send = std::ranges::find_if(queue, is_next);
    if (send == queue.end()) return require(false, seeker, "matched a message that was never sent");

    require(found->tag == send->asked.tag, seeker, "overtook " + send->name());
    require(!seeker.got.probed || found->size == send->asked.size, seeker, "probed a wrong size");
    if (!takes) return;
    check_data(*send, seeker);
    check_timing(*send, seeker);
    queue.erase(send);
  }

  /// The job has come to rest, so nothing that is left may fit what still waits.
  void check_unmatched(const event& seeker) {
    for (const auto& [route, left] : queues_) {
      const auto [group, source, receiver] = route;
      if (group != seeker.asked.group || receiver != seeker.rank) continue;
      if (seeker.asked.peer != any_source && seeker.asked.peer != source) continue;
      for (const event& send : left) {
        require(send.cancelled() || !tag_fits(seeker, send), seeker,
                "still waits, though it matches " + send.name());
      }
    }
  }

  void check_data(const event& send, const event& receive) {
    if (!receive.got.received) return require(false, receive, "matched, but never finished");
    const std::size_t stored = std::min(send.asked.size, receive.asked.size);
    require(receive.got.received->size == stored, receive, "wrong size");
    const std::error_code due = stored < send.asked.size ? errc::truncated : std::error_code{};
    require(receive.got.error == due, receive, "wrong error: " + receive.got.error.message());

    const std::size_t stride = receive.asked.strided ? 2 : 1;
    std::vector<std::byte> expected(receive.asked.size * stride, untouched);
    for (std::size_t offset = 0; offset < stored; ++offset) {
      expected[offset * stride] = payload(send.rank, send.index, offset);
    }
    require(receive.got.memory == expected, receive, "does not hold the bytes of " + send.name());
  }

  void check_timing(const event& send, const event& receive) {
    require(send.got.done != never, send, "received, but never finished");
    require(send.asked.level != completion::matched || send.got.done > receive.got.started, send,
            "done before its receive was posted");
    check_freeze_rule(send, receive);
    check_freeze_rule(receive, send);
  }

  /// Once one side is done, the other needs nothing more from that rank.
  void check_freeze_rule(const event& first, const event& other) {
    for (const lull& rest : run_.lulls) {
      const bool able = other.got.started < rest.when && !rest.frozen[other.rank];
      if (first.got.done > rest.when || !able || other.got.done < rest.when) continue;
      return require(false, first, "early completion: " + other.name() + " still needed this rank");
    }
  }

  void check_unreceived(const event& send) {
    if (send.cancelled()) return;
    require(send.asked.level != completion::matched || send.got.done == never, send,
            "done at the level matched, but never received");
  }

  const program& code_;
  const history& run_;
  std::map<route_key, std::list<event>> queues_;
  std::vector<std::string> breaches_;
};

}  // namespace

std::vector<std::string> check_matching(const program& code, const history& run) {
  return matching_model(code, run).judge();
}

}  // namespace onward::simulator
