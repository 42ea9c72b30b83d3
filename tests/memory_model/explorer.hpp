#pragma once

// An exhaustive search of the runs of a few small threads under C++'s release and acquire rules.
// The threads call the product's own code, which the headers in replaced/ connect to this search.
//
// Each atomic keeps every value that it has held. Each thread has a view: for each atomic, the
// oldest value that it may still read. Release and acquire pass views from thread to thread. That
// covers store buffers, and the reorderings that Arm allows and x86 hides. It leaves out loads that
// read from later stores, and stores that take effect out of the order in which they ran. An access
// that is sequentially consistent counts only as acquire and release.

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

namespace onward::memory_model {

/// What is explored. The threads may be abandoned at any access, so their stacks must own nothing.
struct program {
  /// Before each run, makes the shared objects afresh, at the same addresses. Atomics act at once.
  std::function<void()> reset;
  std::vector<std::function<void()>> threads;
  /// Whole cache lines. One that changes counts as written by the thread that was running.
  std::span<const std::byte> watched = {};
  /// A thread_local variable of the product's. Each thread gets its own, which starts as 0.
  unsigned* thread_local_word = nullptr;
};

enum class verdict : std::uint8_t {
  sound,
  data_race,
  stuck,  ///< In some run a thread waits for ever.
  wrong,  ///< In some run a require() fails.
};

enum class access : std::uint8_t { load, store, update, light_fence, full_fence, membarrier };

/// A negative control: in the product's function of this name, atomic accesses of this kind are
/// relaxed, or fences left out. It is an error if that changes nothing.
struct weakening {
  std::string_view function;
  access what = access::load;
};

verdict explore(const program& subject, weakening control = {});

// For the threads.

/// A spin or a sleep, which ends with an attempt that succeeds. One that fails must change nothing
/// that matters. The thread is stuck if it fails on values that stay the latest.
void spin_until(bool (*attempt)(const void*), const void* context);
template <class Attempt>
void until(const Attempt& attempt) {
  spin_until([](const void* self) { return (*static_cast<const Attempt*>(self))(); }, &attempt);
}
/// Uses of ordinary memory. Two that overlap are a data race, unless both read or one happens
/// before the other.
void reads(const void* start, std::size_t size);
void writes(const void* start, std::size_t size);
void require(bool condition);

// For the replaced headers.

struct atomic_access {
  const void* address;
  std::uint64_t initial_value;
  std::memory_order order;
  const char* function;
};

/// False during program::reset.
bool exploring() noexcept;
std::uint64_t load(const atomic_access& where);
void store(const atomic_access& where, std::uint64_t value);
/// Replaces the value by change(value, operand), and returns the old one.
std::uint64_t update(const atomic_access& where,
                     std::uint64_t (*change)(std::uint64_t, std::uint64_t), std::uint64_t operand);
bool compare_exchange(const atomic_access& where, std::uint64_t& expected, std::uint64_t desired);
/// A membarrier and a light fence order each other as two full fences would. So do a membarrier
/// and either other kind, but a light fence orders nothing against a full fence or another light
/// one.
void fence(access kind, const char* function);

}  // namespace onward::memory_model
