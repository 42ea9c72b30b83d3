#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include <onward/communicator.hpp>
#include <onward/reduction.hpp>
#include <onward/routine.hpp>

namespace onward {

namespace detail {
struct window_calls;
struct window_state;
}  // namespace detail

/// Bytes in one rank's part of a window, from `offset` on; see const_buffer for `shape`. In a
/// dynamic window, `offset` is an address in that rank.
struct remote_buffer {
  int rank = 0;
  std::ptrdiff_t offset = 0;
  std::size_t size = 0;
  const layout* shape = nullptr;
};

enum class lock_mode : std::uint8_t { shared, exclusive };

/// Memory that the ranks of a communicator read and write without its owner taking part.
///
/// Within a host, memory that the window allocates is reached by loads and stores, and other memory
/// by cross-memory attach. A window that spans hosts uses RDMA where it can. All other access goes
/// as messages, which the target serves whenever it waits or polls, or else in the background.
/// A window must outlive its operations. A wrong rank or range throws at once.
class ONWARD_API window {
 public:
  window() noexcept;
  window(window&& other) noexcept;
  window& operator=(window&& other) noexcept;
  /// Stops serving other ranks. Unless the job is ending anyway, await close() first.
  ~window();

  // Collectives that make this the window of `comm`. `unit` is a number for unit() to return.

  /// Over memory of the caller's.
  routine open(const communicator& comm, std::span<std::byte> memory, int unit = 1,
               call_site site = call_site::here());
  /// Over `size` new bytes of zeros.
  routine allocate(const communicator& comm, std::size_t size, int unit = 1,
                   call_site site = call_site::here());
  /// The same, with every rank's part mapped here, each after the last. The ranks must share
  /// memory.
  routine allocate_shared(const communicator& comm, std::size_t size, int unit = 1,
                          call_site site = call_site::here());
  /// Over whatever each rank attaches.
  routine open_dynamic(const communicator& comm, call_site site = call_site::here());
  /// A fence, after which the window is of no more use.
  routine close(call_site site = call_site::here());

  /// Each returns false if it cannot: the memory overlaps what is attached, or is not attached.
  bool attach(std::span<std::byte> memory);
  bool detach(const void* start);

  [[nodiscard]] std::size_t size(int rank) const;
  [[nodiscard]] int unit(int rank) const;
  /// A rank's part, or null if it cannot be mapped here.
  [[nodiscard]] std::byte* address(int rank) const;
  /// Whether the range lies in its rank's part. In a dynamic window it cannot tell, so a
  /// stray access fails later: a read by itself, and a write in the next flush.
  [[nodiscard]] bool holds(const remote_buffer& range) const;
  /// What this rank's reports call it.
  void set_name(std::string_view name);

  // An access is done when its local buffers are free, or filled. A write is known to have taken
  // effect after a flush. Both sides have the same size.

  routine put(const_buffer from, remote_buffer to, call_site site = call_site::here());
  routine get(mutable_buffer to, remote_buffer from, call_site site = call_site::here());
  /// target = target op operand, for a predefined `op`; `before`, unless empty, gets the old value.
  /// Updates of one element type are atomic among themselves; those of one rank keep their order.
  routine accumulate(const_buffer operand, remote_buffer target, const reduction& op,
                     mutable_buffer before = {}, call_site site = call_site::here());
  /// Atomic in the same way, as an integer. It takes contiguous values of up to 32 bytes.
  routine compare_and_swap(const void* expected, const void* desired, remote_buffer target,
                           void* before, call_site site = call_site::here());
  /// Starts an access that nobody will await. If it fails, the next flush does. With thousands
  /// under way, it first waits for some of them.
  void launch(routine access);

  static constexpr int every_rank = -1;

  /// Done when the accesses started so far, to one rank or to all, are done.
  routine flush_local(int rank = every_rank, call_site site = call_site::here());
  /// The same, and when they have taken effect.
  routine flush(int rank = every_rank, call_site site = call_site::here());
  /// A flush and a barrier.
  routine fence(call_site site = call_site::here());

  routine lock(int rank, lock_mode mode, call_site site = call_site::here());
  /// Flushes first.
  routine unlock(int rank, lock_mode mode, call_site site = call_site::here());

  /// Lets these ranks begin their access, and is done when each has ended it.
  routine expose(std::vector<int> origins, call_site site = call_site::here());
  routine begin_access(std::vector<int> targets, call_site site = call_site::here());
  routine end_access(std::vector<int> targets, call_site site = call_site::here());

 private:
  friend struct detail::window_calls;

  /// Throws if the window was never opened.
  [[nodiscard]] detail::window_state& state() const;

  std::unique_ptr<detail::window_state> state_;
};

}  // namespace onward
