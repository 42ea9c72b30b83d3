#pragma once

#include <cstdint>
#include <cstring>
#include <deque>
#include <vector>

#include "library.hpp"
#include "pool_plan.hpp"
#include "support/mapping.hpp"

namespace onward::detail::verbs {

/// Memory that stays registered for as long as it lives.
class pinned_memory {
 public:
  /// Throws `unusable` if it is refused.
  pinned_memory(const library& api, ibv_pd* domain, std::size_t size,
                unsigned access = IBV_ACCESS_LOCAL_WRITE);

  [[nodiscard]] std::byte* data() const noexcept { return pages_.data(); }
  [[nodiscard]] std::uint32_t key() const noexcept { return region_->lkey; }

 private:
  mapping pages_;
  owned<ibv_mr> region_;
};

/// A pinned buffer, with the request that posts it. Its address is that request's wr_id.
struct receive_buffer {
  ibv_recv_wr request;
  ibv_sge segment;

  static receive_buffer& of(const ibv_wc& done) noexcept {
    return *reinterpret_cast<receive_buffer*>(done.wr_id);
  }
  [[nodiscard]] std::byte* data() const noexcept {
    return reinterpret_cast<std::byte*>(segment.addr);
  }
  [[nodiscard]] message_header header() const noexcept {
    message_header first;
    std::memcpy(&first, data(), sizeof first);
    return first;
  }
};

/// The pinned buffers through which any message can go. Send buffers are known by number.
class buffer_pool {
 public:
  buffer_pool(const library& api, ibv_pd* domain, const pool_plan& plan, unsigned access);

  [[nodiscard]] bool has_send_buffer() const noexcept { return !free_sends_.empty(); }
  std::uint16_t take_send_buffer() noexcept {
    const std::uint16_t number = free_sends_.back();
    free_sends_.pop_back();
    return number;
  }
  void return_send_buffer(std::uint16_t number) noexcept { free_sends_.push_back(number); }
  [[nodiscard]] std::byte* send_buffer(std::uint16_t number) const noexcept {
    return sends_.data() + number * plan_.buffer_size;
  }
  [[nodiscard]] std::uint32_t send_key() const noexcept { return sends_.key(); }

  /// Makes sure that there are this many receive buffers in all. Throws `unusable` if it cannot.
  void provide(std::size_t count);
  receive_buffer& take_receive_buffer() noexcept;
  void return_receive_buffer(receive_buffer& unposted) { free_receives_.push_back(&unposted); }

 private:
  const library& api_;
  ibv_pd* domain_;
  const pool_plan& plan_;
  unsigned access_;
  pinned_memory sends_;
  std::vector<std::uint16_t> free_sends_;
  std::vector<pinned_memory> slabs_;
  std::deque<receive_buffer> receives_;
  std::vector<receive_buffer*> free_receives_;
};

/// The receives that are posted to a shared queue, or to one queue pair. It holds a batch more
/// than it has promised, so that credits can be returned while a batch waits to be posted again.
/// What posts returns as ibv_post_recv does.
class receive_queue {
 public:
  receive_queue(buffer_pool& pool, ibv_srq* shared, std::size_t batch) noexcept
      : pool_(pool), shared_(shared), batch_(batch) {}

  /// Stands behind so many more credits. The pool must have provided the buffers.
  int promise(std::size_t count);
  /// A posted receive cannot be taken back, but it can serve the next promise.
  void release(std::size_t count) noexcept { promised_ -= count; }

  /// Posts every buffer to a new queue pair.
  int attach(ibv_qp* own) noexcept;
  /// Gives the buffers back to the pool, once that queue pair is destroyed.
  void clear();

  int repost(receive_buffer& spent) noexcept {
    chain(spent);
    return unposted_count_ > batch_ ? post() : 0;
  }

 private:
  void chain(receive_buffer& buffer) noexcept {
    buffer.request.next = unposted_;
    unposted_ = &buffer.request;
    ++unposted_count_;
  }
  int post() noexcept;

  buffer_pool& pool_;
  ibv_srq* shared_;
  ibv_qp* own_ = nullptr;
  std::size_t batch_;
  std::size_t promised_ = 0;
  ibv_recv_wr* unposted_ = nullptr;
  std::size_t unposted_count_ = 0;
  std::vector<receive_buffer*> buffers_;
};

}  // namespace onward::detail::verbs
