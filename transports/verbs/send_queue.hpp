#pragma once

#include <array>
#include <bit>
#include <cassert>
#include <utility>

#include "adapter.hpp"

namespace onward::detail::verbs {

class send_queue;

/// A queue pair works in order, so this is how many pieces a small message may have to wait for.
inline constexpr unsigned most_pieces_under_way = 4;

/// A work request with its one segment, and a place to gather what goes inline.
struct work_request {
  ibv_send_wr verb{};
  ibv_sge segment{};
  alignas(message_header) std::array<std::byte, adapter::inline_ceiling> staging{};
};

/// Work requests that will share a doorbell. A port has one, which its send queues take in turn.
struct work_chain {
  work_chain() noexcept;
  work_chain(const work_chain&) = delete;
  work_chain& operator=(const work_chain&) = delete;

  std::size_t length = 0;
  send_queue* owner = nullptr;
  std::size_t awaited = 0;  // Signalled requests, of any queue, whose completion is still to come.
  std::array<work_request, 16> requests;
  work_request lone;  // An inline send that is posted by itself, and is mostly filled in already.
};

/// The sending half of a queue pair. Room is counted here, so an error is never a full queue.
class send_queue {
 public:
  /// Is told of a post that failed.
  class listener {
   public:
    virtual void fail(std::string cause) noexcept = 0;

   protected:
    ~listener() = default;
  };

  send_queue(adapter& device, work_chain& chain, listener& owner, int peer) noexcept;

  /// Takes a queue pair, or none, in place of one that has never sent.
  void reset(adapter::queue_pair fresh = {}) noexcept { queue_ = std::move(fresh); }
  [[nodiscard]] ibv_qp* handle() const noexcept { return queue_.handle.get(); }
  [[nodiscard]] bool fits_inline(std::size_t size) const noexcept {
    return size <= queue_.inline_limit;
  }
  [[nodiscard]] bool full() const noexcept { return free_slots_ == 0; }
  [[nodiscard]] bool has_room() const noexcept {
    return !full() && device_.has_completion_entry() && !stopped_;
  }
  [[nodiscard]] bool expects_completion() const noexcept {
    return device_.plan().send_slots - free_slots_ != unsignalled_;
  }

  /// The request to fill in next. There must be room.
  work_request& next() noexcept {
    if (chain_.owner != this) [[unlikely]] {
      take_chain();
    }
    return chain_.requests[chain_.length];
  }
  /// Adds that request to the chain. One that holds a send buffer must be signalled.
  void add(ibv_wr_opcode opcode, unsigned flags, work_id::purpose kind,
           std::uint16_t buffer = work_id::no_buffer) noexcept {
    work_request& request = chain_.requests[chain_.length];
    book(request.verb, flags, {kind, 0, buffer, peer_});
    request.verb.opcode = opcode;
    request.verb.num_sge = request.segment.length != 0 ? 1 : 0;
    if (++chain_.length == chain_.requests.size()) ring();
  }
  /// Posts so much of the chain's lone request. There must be room, and nothing of this queue's in
  /// the chain. Returns false if that failed.
  [[gnu::always_inline]] bool post_lone(std::size_t length) noexcept {
    assert(chain_.owner != this || chain_.length == 0);
    work_request& request = chain_.lone;
    request.segment.length = static_cast<std::uint32_t>(length);
    book(request.verb, IBV_SEND_INLINE, {work_id::purpose::message, 0, work_id::no_buffer, peer_});
    ibv_send_wr* bad = nullptr;
    const int result = ibv_post_send(handle(), &request.verb, &bad);
    if (result != 0) [[unlikely]] {
      on_lone_refusal(result);
    }
    return result == 0;
  }
  /// Posts everything that this queue has added.
  void ring() noexcept {
    if (chain_.owner != this || chain_.length == 0) return;
    ibv_send_wr& last = chain_.requests[chain_.length - 1].verb;
    ibv_send_wr* const following = std::exchange(last.next, nullptr);
    ibv_send_wr* bad = nullptr;
    const int result = ibv_post_send(handle(), &chain_.requests[0].verb, &bad);
    last.next = following;
    if (result != 0) [[unlikely]] {
      return on_refusal(result, bad);
    }
    chain_.length = 0;
  }

  /// Frees what the request held, but for its send buffer.
  void on_completion(work_id id) noexcept;
  /// Flushes what is posted, and drops what is not.
  void stop() noexcept;

 private:
  /// Takes what a request needs, and decides whether it asks for a completion.
  [[gnu::always_inline]] void book(ibv_send_wr& request, unsigned flags, work_id id) noexcept {
    if (++unsignalled_ == signal_interval_ || (flags & IBV_SEND_SIGNALED) != 0 ||
        device_.completion_entries_scarce()) {
      flags |= IBV_SEND_SIGNALED;
      id.slots = static_cast<std::uint8_t>(std::exchange(unsignalled_, 0));
      ++chain_.awaited;
    }
    request.wr_id = std::bit_cast<std::uint64_t>(id);
    request.send_flags = flags;
    --free_slots_;
    device_.take_completion_entry();
  }
  /// Gives back what the port's other queues can use, for a request that was not posted.
  void unbook(const ibv_send_wr& request) noexcept;
  void take_chain() noexcept;
  void on_lone_refusal(int result) noexcept;
  void on_refusal(int result, const ibv_send_wr* bad) noexcept;
  void drop_chain_from(std::size_t first) noexcept;

  adapter& device_;
  work_chain& chain_;
  listener& owner_;
  int peer_;
  bool stopped_ = false;
  unsigned unsignalled_ = 0;
  unsigned signal_interval_;
  std::size_t free_slots_;
  adapter::queue_pair queue_;
};

}  // namespace onward::detail::verbs
