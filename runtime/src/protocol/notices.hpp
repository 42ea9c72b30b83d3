#pragma once

#include <array>
#include <deque>
#include <functional>
#include <list>
#include <string>
#include <string_view>

#include "protocol/message_engine.hpp"

namespace onward::detail {

enum class notice_kind : std::uint8_t { failure, revocation, ballot, decision, pulse, count };

/// Messages between the runtimes of two processes, which nobody has to post a receive for. Those
/// from one peer are handled in order, and none once that peer counts as failed.
///
/// Handlers run inside the engine but outside every transport's poll, so they may send anything.
/// All of it needs the engine's lock.
class notices final : private event_source {
 public:
  using handler = std::function<void(peer_id from, std::string_view body)>;

  explicit notices(message_engine& owner);
  /// Gives up on the peers that have not taken their notices.
  ~notices();
  notices(const notices&) = delete;
  notices& operator=(const notices&) = delete;

  /// A handler that throws has met a malformed notice, which ends the job.
  void listen(notice_kind kind, handler handle);
  void send(peer_id to, notice_kind kind, std::string body);
  /// Runs `work` in the next poll, as a handler would be.
  void defer(std::function<void()> work);

 private:
  struct outgoing {
    outgoing(engine& owner, peer_id to, notice_kind kind, std::string text);

    std::string body;
    send_operation sending;
  };
  struct incoming_notice {
    incoming_notice(claimed_message message, std::size_t size);

    std::string body;
    receive_operation receiving;
  };

  bool poll() noexcept override;
  [[nodiscard]] int descriptor() const noexcept override { return -1; }
  void collect();
  std::list<incoming_notice>::iterator next_in_turn();
  void handle(const incoming_notice& notice);

  message_engine& engine_;
  std::array<handler, static_cast<std::size_t>(notice_kind::count)> handlers_;
  std::deque<std::function<void()>> deferred_;
  std::list<outgoing> outgoing_;
  std::list<incoming_notice> incoming_;
};

}  // namespace onward::detail
