// io_uring saves system calls in two ways here: an idle poll reads the completion queue and makes
// none, and the reads or writes of many sockets share one.
//
// Reads and writes carry MSG_DONTWAIT, so they finish within their submission. Only polls stay in
// the kernel. Each is single-shot, and so belongs to the thread that drove the ring last: the
// kernel completes a request on the thread that submitted it. For the same reason the ring does
// without SINGLE_ISSUER and DEFER_TASKRUN, which would shut the progress thread out.

#include <liburing.h>
#include <poll.h>

#include <cstdlib>
#include <system_error>
#include <utility>
#include <vector>

#include <onward/error.hpp>

#include "support/notes.hpp"
#include "tcp/io_driver.hpp"

namespace onward::detail::tcp {
namespace {

class uring_driver final : public io_driver {
 public:
  uring_driver() {
    // By default each completion interrupts the thread, which makes a round trip four times slower.
    int result =
        ::io_uring_queue_init(depth, &ring_, IORING_SETUP_COOP_TASKRUN | IORING_SETUP_TASKRUN_FLAG);
    if (result == -EINVAL) result = ::io_uring_queue_init(depth, &ring_, 0);  // Before Linux 5.19.
    if (result == 0 && (ring_.features & IORING_FEAT_FAST_POLL) == 0) {       // Before Linux 5.7.
      ::io_uring_queue_exit(&ring_);
      result = -ENOSYS;
    }
    if (result != 0) {
      throw error(errc::out_of_resources, "start-up", error::no_peer,
                  host_name() + " refuses io_uring (" + std::generic_category().message(-result) +
                      "): unset ONWARD_TCP_IO, or set it to epoll");
    }
  }
  ~uring_driver() override { ::io_uring_queue_exit(&ring_); }
  uring_driver(const uring_driver&) = delete;
  uring_driver& operator=(const uring_driver&) = delete;

  // A poll that is no longer wanted is left to fire once more, which costs less than cancelling.
  bool watch(std::uint32_t slot, int fd, unsigned events) noexcept override {
    if (slot >= slots_.size()) slots_.resize(slot + 1);
    slots_[slot].fd = fd;
    if (std::exchange(slots_[slot].wanted, events) != events) stale_.push_back(slot);
    return true;
  }

  std::span<const readiness> ready() noexcept override {
    renew_polls();
    ready_.clear();
    reap({}, &ready_);
    return ready_;
  }

  void perform(direction way, std::span<io_request> requests) noexcept override {
    if (requests.size() == 1) return perform_directly(way, requests.front());

    for (std::size_t index = 0; index < requests.size(); ++index) {
      io_request& request = requests[index];
      io_uring_sqe* entry = next_entry();
      if (way == direction::in) {
        ::io_uring_prep_recvmsg(entry, request.socket, &request.message, io_flags);
      } else {
        ::io_uring_prep_sendmsg(entry, request.socket, &request.message, io_flags);
      }
      ::io_uring_sqe_set_data64(entry, label(index, 0));
    }
    for (std::size_t left = requests.size(); left != 0; left -= reap(requests, nullptr)) {
      check(::io_uring_submit_and_wait(&ring_, 1));
    }
  }

  void prepare_to_sleep() noexcept override { renew_polls(); }
  [[nodiscard]] int descriptor() const noexcept override { return ring_.ring_fd; }

 private:
  static constexpr unsigned depth = 64;

  struct slot_state {
    int fd = -1;
    unsigned wanted = 0;
    unsigned polled = 0;  // The events that have a poll in the kernel.
  };

  /// A poll's slot and event, or a request's index and 0.
  static std::uint64_t label(std::uint64_t index, unsigned event) noexcept {
    return index << 32U | event;
  }

  static void check(int result) noexcept {
    if (result >= 0 || result == -EINTR || result == -EAGAIN || result == -EBUSY) return;
    note("io_uring stopped working (" + std::generic_category().message(-result) +
         "): set ONWARD_TCP_IO=epoll");
    std::abort();
  }

  void submit() noexcept {
    while (::io_uring_sq_ready(&ring_) != 0) {
      const int result = ::io_uring_submit(&ring_);
      check(result);
      if (result == -EBUSY) reap({}, nullptr);  // Older kernels want their overflow drained first.
    }
  }

  io_uring_sqe* next_entry() noexcept {
    if (::io_uring_sq_space_left(&ring_) == 0) submit();
    return ::io_uring_get_sqe(&ring_);
  }

  void renew_polls() noexcept {
    while (!stale_.empty()) {
      const std::uint32_t slot = stale_.back();
      stale_.pop_back();
      for (const unsigned event : {POLLIN, POLLOUT}) {
        if ((slots_[slot].wanted & ~slots_[slot].polled & event) == 0) continue;
        slots_[slot].polled |= event;
        io_uring_sqe* entry = next_entry();
        ::io_uring_prep_poll_add(entry, slots_[slot].fd, event);
        ::io_uring_sqe_set_data64(entry, label(slot, event));
      }
      if (stale_.empty()) submit();
    }
  }

  /// Empties the completion queue, and returns how many of `requests` finished. A poll that is not
  /// passed on to `fired` is not lost: once renewed, it fires again.
  std::size_t reap(std::span<io_request> requests, std::vector<readiness>* fired) noexcept {
    std::size_t finished = 0;
    io_uring_cqe* done = nullptr;
    while (::io_uring_peek_batch_cqe(&ring_, &done, 1) != 0) {
      const auto index = static_cast<std::uint32_t>(done->user_data >> 32U);
      const auto event = static_cast<unsigned>(done->user_data);
      if (event == 0) {
        requests[index].result = done->res;
        ++finished;
      } else {  // Also a poll that was cancelled because its thread ended.
        slots_[index].polled &= ~event;
        stale_.push_back(index);
        if (fired != nullptr && (slots_[index].wanted & event) != 0) {
          fired->push_back({index, event});
        }
      }
      ::io_uring_cqe_seen(&ring_, done);
    }
    return finished;
  }

  io_uring ring_{};
  std::vector<slot_state> slots_;
  std::vector<std::uint32_t> stale_;  // Slots that may lack a poll.
  std::vector<readiness> ready_;
};

}  // namespace

std::unique_ptr<io_driver> make_uring_driver() { return std::make_unique<uring_driver>(); }

}  // namespace onward::detail::tcp
