#pragma once

#include <pthread.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <unordered_map>
#include <vector>

#include <onward/window.hpp>

#include "communicator/table.hpp"
#include "one_sided/part_wait.hpp"
#include "one_sided/rdma.hpp"
#include "one_sided/requests.hpp"
#include "one_sided/update_order.hpp"
#include "support/mapping.hpp"

namespace onward::detail {

/// The locks of one rank's part. They lie in shared memory if the part does, so that the ranks
/// that reach it directly and the services of those that do not agree.
struct alignas(128) part_locks {
  std::atomic<std::int32_t> holders;  // -1 if it is held exclusively.
  std::atomic<std::int32_t> waiters;
  /// Held for the length of one atomic update. It is robust: a rank that dies with it leaves it
  /// useless, rather than held.
  pthread_mutex_t updating;

  /// For one rank to call, on zeros, before any other can find them.
  void initialise() noexcept;
};

/// What each rank tells the others of its part.
struct part_description {
  std::uint64_t size = 0;
  std::uint64_t block = 0;       // In the host's memory,
  std::uint64_t block_size = 0;  // unless this is 0.
  std::uint64_t locks_offset = 0;
  std::uint64_t data_offset = 0;
  std::int32_t unit = 1;
  std::int32_t failed = 0;
  rdma_description rdma;
};

/// An access that is not done yet, and that a flush waits for.
struct pending_access : list_hook {
  std::uint64_t number;

  pending_access(window_state& window, int rank);
  pending_access(const pending_access&) = delete;
  pending_access& operator=(const pending_access&) = delete;
  ~pending_access() {
    if (linked()) unlink();
  }
};

/// An origin's view of one rank that it has used.
struct window_target {
  std::byte* data = nullptr;
  part_locks* locks = nullptr;  // Null if the part is reached by messages.
  bool greeted = false;
  std::uint64_t last_write = 0;  // By message. These are the numbers of accesses.
  std::uint64_t flushed = 0;
  list<pending_access> pending;

  // Only for a part that is adapter_owned.
  update_order updates;
  /// It holds every update by message that may not have taken effect, up to `last_update`.
  layout::run updated_by_message{0, 0};
  std::uint64_t last_update = 0;
};

/// All of it is used inside the engine. A window that has lost a rank is broken as a whole: every
/// call on it fails, since the dead may have held any of its locks.
struct window_state {
  explicit window_state(communicator parent) noexcept : comm(std::move(parent)) {}
  window_state(const window_state&) = delete;
  window_state& operator=(const window_state&) = delete;
  ~window_state();

  [[nodiscard]] engine& owner() const noexcept { return engine_of(comm); }
  [[nodiscard]] host_memory* host() const noexcept { return table_of(comm).shared_memory(); }
  [[nodiscard]] bool shares_memory(int rank) const noexcept;
  window_target& target(int rank);
  /// Throws unless the window has this rank.
  const part_description& part(int rank, const char* operation) const;
  /// Where a range of this rank's part lies, if it is inside.
  [[nodiscard]] std::optional<mutable_buffer> locate(std::ptrdiff_t offset, std::size_t size,
                                                     const layout* shape) const;
  /// Asks every service to end.
  void stop_serving() noexcept;

  communicator comm;
  bool dynamic = false;
  std::vector<part_description> parts;
  std::map<std::uintptr_t, std::size_t> attached;
  std::multiset<std::uintptr_t> attached_empty;  // These may share any address.
  std::map<std::uint64_t, mapping> blocks;
  mapping private_memory;
  part_locks private_locks{};
  std::size_t owned_block_size = 0;  // Of the block that this rank gives back, if any.
  std::uint64_t owned_block = 0;
  rdma_route rdma;  // After the memory, so that its keys go first.

  std::unordered_map<int, window_target> targets;
  std::uint64_t accesses = 0;
  std::optional<error> unreported;  // The first failure of a launched access.

  struct launched_access {
    routine work;
    window_state* window;
    std::list<launched_access>::iterator place{};
  };
  std::list<launched_access> launched;

  bool stopping = false;
  std::list<routine> services;
};

/// Whether the range lies within the first `limit` bytes.
bool fits(std::ptrdiff_t offset, std::size_t size, const layout* shape, std::size_t limit);

/// Calls visit(run) for each run of a request's target, with its offset in the part.
template <class Visitor>
void for_each_run(const request_head& head, const layout* shape, Visitor visit) {
  if (shape == nullptr) return visit(layout::run{head.offset, head.size});
  shape->for_each_run(0, head.size, [&](layout::run piece) {
    visit(layout::run{head.offset + piece.offset, piece.size});
  });
}

/// Starts a service for each origin that says hello.
routine accept_origins(const communicator& comm, window_state& window);

/// Performs an accumulate or a compare-and-swap. `before` may be empty. Throws if a rank has died
/// in the middle of one.
void update(part_locks& locks, const request_head& head, const mutable_buffer& target,
            const const_buffer& operand, const mutable_buffer& before);

/// Completes once it has taken a part's lock, or the window is broken. Any rank may be the one that
/// frees the lock.
class lock_wait final : public part_wait {
 public:
  lock_wait(const communicator& comm, int rank, part_locks& locks, lock_mode mode) noexcept
      : part_wait(engine_of(comm), state_of(comm).context, comm.members()[rank]),
        comm_(state_of(comm)),
        locks_(locks),
        mode_(mode) {
    locks_.waiters.fetch_add(1);
  }
  ~lock_wait() {
    settle();
    locks_.waiters.fetch_sub(1);
  }

  bool test() noexcept override;
  bool would_pass() noexcept override {
    const std::int32_t holders = locks_.holders.load();
    return (mode_ == lock_mode::exclusive ? holders == 0 : holders >= 0) || comm_.is_broken();
  }
  [[nodiscard]] bool held() const noexcept { return held_; }

 private:
  const communicator_state& comm_;
  part_locks& locks_;
  lock_mode mode_;
  bool held_ = false;
};

void release(window_state& window, part_locks& locks, lock_mode mode) noexcept;

/// A flush, lock or unlock request, and the wait for its reply.
routine synchronise(const communicator& comm, window_state& window, int rank, request_kind kind,
                    lock_mode mode = lock_mode::shared);

routine flush_window(const communicator& comm, window_state& window, int rank, bool remotely);
routine fence_window(const communicator& comm, window_state& window);

}  // namespace onward::detail
