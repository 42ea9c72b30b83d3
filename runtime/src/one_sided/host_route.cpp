// The route to a part on this host that is not mapped here. Its owner carries out a batch sooner
// than the kernel can, if it happens to be polling. Otherwise this rank does, by cross-memory
// attach.

#include <algorithm>
#include <chrono>
#include <cstring>

#include <onward/layout.hpp>

#include "observe/counters.hpp"
#include "observe/thresholds.hpp"
#include "one_sided/window_state.hpp"
#include "protocol/message_engine.hpp"
#include "support/processor.hpp"

namespace onward::detail {
namespace {

/// Spins for a few microseconds at most. It answers this rank's desk meanwhile, since the other
/// rank may be waiting there.
class short_wait {
 public:
  explicit short_wait(window_clerk& clerk) noexcept : clerk_(clerk) {}

  template <class Test>
  bool until(Test holds) noexcept {
    while (!holds()) {
      if (!clerk_.answer_desk()) relax();
      if (++turns_ % turns_between_clocks != 0) continue;
      const auto now = std::chrono::steady_clock::now();
      if (turns_ == turns_between_clocks) since_ = now;
      if (now - since_ > std::chrono::microseconds(threshold::desk_patience_us)) return false;
    }
    return true;
  }

 private:
  static constexpr unsigned turns_between_clocks = 32;

  window_clerk& clerk_;
  unsigned turns_ = 0;
  std::chrono::steady_clock::time_point since_;
};

/// Returns whether the owner has answered. If so, the desk is still this rank's.
bool is_answered_at_desk(window_target& target) noexcept {
  desk& theirs = *target.owners_desk;
  const std::uint64_t part = target.window.parts[target.rank].number;
  const auto offer = [&] { return theirs.try_offer(part, target.batch.records()); };
  short_wait briefly(target.window.clerk);
  if (!offer() && !briefly.until([&] { return theirs.is_vacant() && offer(); })) return false;
  if (briefly.until([&] { return theirs.is_answered(); })) return true;
  // An owner that is at work on a long batch holds the lock, and blocking on that is slow.
  for (int tries = 0; tries != 8 && !update_lock(*target.locks, std::try_to_lock); ++tries) {
    if (short_wait(target.window.clerk).until([&] { return theirs.is_answered(); })) return true;
  }
  const update_lock hold(*target.locks);
  if (theirs.is_answered()) return true;
  theirs.vacate();
  return false;
}

/// Returns whether the batch is done. Sets `refused` if the owner has refused any of it.
bool try_at_desk(window_target& target, bool& refused) noexcept {
  if (target.owners_desk == nullptr) return false;
  if (target.batches_to_skip != 0) {
    --target.batches_to_skip;
    return false;
  }
  if (!is_answered_at_desk(target)) {
    target.batches_to_skip = std::exchange(target.next_skip, threshold::desk_long_skip);
    return false;
  }
  refused = !target.batch.accept(target.owners_desk->paper());
  target.owners_desk->vacate();
  target.next_skip = threshold::desk_short_skip;
  tally(counter::desk_batches);
  return true;
}

/// One visit to a part by cross-memory attach. Each step returns false if messages must do it.
class attached_part {
 public:
  explicit attached_part(window_target& target) noexcept
      : target_(target),
        window_(target.window),
        host_(*window_.host()),
        owner_(peer_at(window_.comm, target.rank)),
        is_open_(target.entrance.enter(window_.comm.rank()) && host_.can_copy(owner_)) {}
  attached_part(const attached_part&) = delete;
  attached_part& operator=(const attached_part&) = delete;
  ~attached_part() {
    if (target_.entrance.leave(window_.comm.rank())) host_.wake(owner_);
    if (window_.scratch.size() > most_scratch_kept) window_.scratch = std::vector<std::byte>();
  }

  /// Any number of puts, any number of gets, or one update.
  bool perform(std::span<const window_access> accesses) {
    const window_access& first = accesses.front();
    if (!is_open_ || !find_ranges(accesses)) return false;
    const bool done = first.kind == request_kind::put   ? put(accesses)
                      : first.kind == request_kind::get ? get(accesses)
                                                        : update(first);
    if (done) tally(counter::attach_accesses);
    return done;
  }

 private:
  /// A longer update would keep the lock for milliseconds, and take twice its size here.
  static constexpr std::size_t longest_update = 2048 * threshold::kib;
  static constexpr std::size_t most_scratch_kept = 2 * longest_update;

  bool find_ranges(std::span<const window_access> accesses) {
    std::vector<peer_range>& ranges = window_.ranges;
    ranges.clear();
    size_ = 0;
    const std::uint64_t base = window_.parts[target_.rank].address;
    for (const window_access& access : accesses) {
      const std::size_t most = ranges.size() + most_runs_for(access.target.size);
      for_each_run(head_of(access), access.target.shape, [&](layout::run piece) {
        if (ranges.size() <= most) ranges.push_back({base + piece.offset, piece.size});
      });
      if (ranges.size() > most) return false;
      size_ += access.target.size;
    }
    if (!window_.dynamic) return true;
    const update_lock hold(*target_.locks);
    const auto attached = [this](peer_range range) { return target_.regions->holds(range); };
    return hold && std::ranges::all_of(ranges, attached);
  }
  std::byte* scratch(std::size_t size) {
    if (window_.scratch.size() < size) window_.scratch.resize(size);
    return window_.scratch.data();
  }
  bool read(void* to) {
    return host_.read(owner_, window_.ranges, {static_cast<std::byte*>(to), size_});
  }
  bool write(const void* from) {
    return host_.write(owner_, window_.ranges, {static_cast<const std::byte*>(from), size_});
  }

  bool put(std::span<const window_access> puts) {
    if (puts.size() == 1 && puts[0].operand.shape == nullptr) return write(puts[0].operand.data);
    std::byte* next = scratch(size_);
    for (const window_access& access : puts) {
      pack(access.operand, 0, next, access.target.size);
      next += access.target.size;
    }
    return write(window_.scratch.data());
  }
  bool get(std::span<const window_access> gets) {
    if (gets.size() == 1 && gets[0].result.shape == nullptr) return read(gets[0].result.data);
    std::byte* next = scratch(size_);
    if (!read(next)) return false;
    for (const window_access& access : gets) {
      unpack(access.result, 0, next, access.target.size);
      next += access.target.size;
    }
    return true;
  }
  bool update(const window_access& access) {
    if (size_ > longest_update) return false;
    std::byte* const before = scratch(2 * size_);
    std::byte* const after = before + size_;
    const update_lock hold(*target_.locks);
    if (!hold || !read(before)) return false;
    std::memcpy(after, before, size_);
    apply_update(head_of(access), {after, size_}, access.operand, {});
    if (std::memcmp(before, after, size_) != 0 && !write(after)) {
      write(before);  // It fails at the same page, having undone what came before that.
      return false;
    }
    if (access.result.size != 0) unpack(access.result, 0, before, size_);
    return true;
  }

  window_target& target_;
  window_state& window_;
  host_memory& host_;
  peer_id owner_;
  bool is_open_;
  std::size_t size_ = 0;  // Of all the ranges.
};

/// Leaves in the batch what it could not do.
void perform_by_attach(window_target& target) {
  std::vector<window_access>& all = target.window.unfolded;
  all.clear();
  target.batch.unfold(all);
  std::span<const window_access> left = all;
  for (attached_part part(target); !left.empty();) {
    const request_kind kind = left.front().kind;
    std::size_t count = 1;
    while (!is_update(kind) && count != left.size() && left[count].kind == kind) ++count;
    if (!part.perform(left.first(count))) break;
    left = left.subspan(count);
  }
  if (left.empty()) return target.batch.clear();
  if (left.size() == all.size()) return;
  access_batch rest;
  for (const window_access& access : left) rest.add(access);
  target.batch = std::move(rest);
}

/// An access by this route must not overtake one by message.
bool is_on_host(const window_target& target) noexcept {
  return target.locks != nullptr && target.pending.empty() && target.flushed >= target.last_write;
}

}  // namespace

bool try_batch_on_host(window_target& target) {
  if (target.batch.empty()) return true;
  if (!is_on_host(target)) return false;
  if (bool refused = false; try_at_desk(target, refused)) {
    target.batch.clear();
    if (refused) target.window.report_later(stray_access("access", target.rank));
  } else {
    perform_by_attach(target);
  }
  return target.batch.empty();
}

bool try_on_host(window_target& target, const window_access& access) {
  if (!is_on_host(target)) return false;
  assert(target.batch.empty());
  if (access_batch::takes(access)) {
    target.batch.add(access);
    bool refused = false;
    const bool answered = try_at_desk(target, refused);
    target.batch.clear();
    if (answered) return !refused;
  }
  return attached_part(target).perform({&access, 1});
}

routine shut_gate(const communicator& comm, window_state& window) {
  window.own->entrance.shut();
  int rank = 0;
  const auto all_out = [&] {
    const protocol& messages = messages_of(window.owner());
    while (rank != comm.size() &&
           (!window.own->entrance.is_inside(rank) || messages.has_failed(peer_at(comm, rank)))) {
      ++rank;
    }
    return rank == comm.size();
  };
  until left(window.owner(), peer_id::any, all_out);
  co_await left;
}

}  // namespace onward::detail
