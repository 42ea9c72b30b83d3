#pragma once

#include <algorithm>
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
#include "observe/thresholds.hpp"
#include "one_sided/batch.hpp"
#include "one_sided/clerk.hpp"
#include "one_sided/part_locks.hpp"
#include "one_sided/part_wait.hpp"
#include "one_sided/rdma.hpp"
#include "one_sided/region_list.hpp"
#include "one_sided/requests.hpp"
#include "one_sided/update_order.hpp"
#include "support/mapping.hpp"

namespace onward::detail {

/// What each rank tells the others of its part.
struct part_description {
  std::uint64_t size = 0;
  std::uint64_t block = 0;       // In the host's memory,
  std::uint64_t block_size = 0;  // unless this is 0.
  std::uint64_t locks_offset = 0;
  std::uint64_t data_offset = 0;
  // A part that other ranks of the host reach without mapping it has a number at its owner's desk.
  // Its data then lies at `address` in the owner's memory, and not in the block.
  std::uint64_t number = 0;  // 0 if it has none.
  std::uint64_t desk_block = 0;
  std::uint64_t address = 0;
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

/// An origin's view of one rank that it has used. It is linked while the clerk has to send its
/// batch.
struct window_target : list_hook {
  window_target(window_state& parent, int its_rank) noexcept : window(parent), rank(its_rank) {}
  window_target(const window_target&) = delete;
  window_target& operator=(const window_target&) = delete;
  ~window_target() {
    if (linked()) unlink();
  }

  window_state& window;
  int rank;
  bool mapped = false;  // The part is reached by loads and stores, from `data` on.
  std::byte* data = nullptr;
  part_locks* locks = nullptr;  // Null unless the part is on this host.
  access_batch batch;
  bool greeted = false;
  std::uint64_t last_write = 0;  // By message. These are the numbers of accesses.
  std::uint64_t flushed = 0;
  list<pending_access> pending;

  // Only for a part with a number.
  desk* owners_desk = nullptr;
  unsigned batches_to_skip = 0;
  unsigned next_skip = threshold::desk_short_skip;
  gate entrance;
  region_list* regions = nullptr;  // In a dynamic window.

  // Only for a part that is adapter_owned.
  update_order updates;
  /// It holds every update by message that may not have taken effect, up to `last_update`.
  layout::run updated_by_message{0, 0};
  std::uint64_t last_update = 0;
};

/// All of it is used inside the engine. A window that has lost a rank is broken as a whole: every
/// call on it fails, since the dead may have held any of its locks.
struct window_state {
  explicit window_state(communicator parent)
      : comm(std::move(parent)), clerk(owner().source_of_type<window_clerk>()) {}
  window_state(const window_state&) = delete;
  window_state& operator=(const window_state&) = delete;
  ~window_state();

  [[nodiscard]] engine& owner() const noexcept { return engine_of(comm); }
  [[nodiscard]] host_memory* host() const noexcept { return table_of(comm).shared_memory(); }
  [[nodiscard]] bool shares_memory(int rank) const noexcept;
  window_target& target(int rank) {
    if (last_target == nullptr || last_target->rank != rank) last_target = &find_target(rank);
    return *last_target;
  }
  window_target& find_target(int rank);
  /// Throws unless the window has this rank.
  const part_description& part(int rank, const char* operation) const;
  /// Where a range of this rank's part lies, if it is inside.
  [[nodiscard]] std::optional<mutable_buffer> locate(std::ptrdiff_t offset, std::size_t size,
                                                     const layout* shape) const;
  /// Asks every service to end.
  void stop_serving() noexcept;
  /// Has the next flush fail.
  void report_later(const error& failure) {
    if (!unreported) unreported = failure;
  }

  communicator comm;
  window_clerk& clerk;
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
  window_target* own = nullptr;  // Once the window is open.
  window_target* last_target = nullptr;
  std::uint64_t accesses = 0;
  std::optional<error> unreported;  // The first failure of a launched access.

  struct launched_access {
    routine work;
    window_state* window;
    std::list<launched_access>::iterator place{};
  };
  std::list<launched_access> launched;

  // Kept for their memory.
  std::vector<access_batch> spare_batches;
  std::vector<window_access> unfolded;
  std::vector<peer_range> ranges;
  std::vector<std::byte> scratch;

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

/// With more runs than this, an access of that size is faster as a message.
inline std::size_t most_runs_for(std::size_t size) noexcept {
  return std::max(threshold::few_runs, size / threshold::long_run);
}

error stray_access(const char* operation, int rank);

/// Has the target's batch carried out, or starts it on its way.
void dispatch_batch(window_target& target);

// host_route.cpp. Each of these two returns whether all is done; if not, messages must do the rest.
bool try_batch_on_host(window_target& target);
bool try_on_host(window_target& target, const window_access& access);
/// Done when no rank can reach this one's part by cross-memory attach any more.
routine shut_gate(const communicator& comm, window_state& window);

/// Carries out a batch on this rank's part, whose update lock the caller holds. Returns the answer,
/// which is the start of `room`, and says whether `refused` is set by then.
std::span<std::byte> serve_batch(window_state& window, std::span<const std::byte> records,
                                 std::span<std::byte> room, bool& refused);

/// Starts a service for each origin that says hello.
routine accept_origins(const communicator& comm, window_state& window);

/// Performs an accumulate or a compare-and-swap. `before` may be empty. Throws if a rank has died
/// in the middle of one.
void update(part_locks& locks, const request_head& head, const mutable_buffer& target,
            const const_buffer& operand, const mutable_buffer& before);
/// The same, for the holder of the lock.
void apply_update(const request_head& head, const mutable_buffer& target,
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

  bool test() noexcept override {
    held_ = held_ || locks_.try_lock(mode_);
    return held_ || comm_.is_broken();
  }
  bool would_pass() noexcept override {
    return part_locks::admits(locks_.holders.load(), mode_) || comm_.is_broken();
  }
  [[nodiscard]] bool held() const noexcept { return held_; }

 private:
  const communicator_state& comm_;
  part_locks& locks_;
  lock_mode mode_;
  bool held_ = false;
};

void release(window_state& window, part_locks& locks, lock_mode mode) noexcept;

/// A request that carries the open batch, and the wait for its answer. A plain batch that reads
/// nothing has none.
routine synchronise(const communicator& comm, window_state& window, int rank, request_kind kind,
                    lock_mode mode = lock_mode::shared);

routine flush_window(const communicator& comm, window_state& window, int rank, bool remotely);
routine fence_window(const communicator& comm, window_state& window);

}  // namespace onward::detail
