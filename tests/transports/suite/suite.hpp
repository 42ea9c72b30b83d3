// The one suite that every transport must pass. Each case is a job of its own: see run-suite.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <onward/job.hpp>

#define CHECK(condition) ((condition) ? void() : ::suite::fail(#condition))

namespace suite {

using namespace std::chrono_literals;
using onward::completion;
using onward::errc;

#ifdef SUITE_SANITIZED
inline constexpr bool sanitized = true;
#else
inline constexpr bool sanitized = false;
#endif

inline constexpr std::size_t kib = 1024;
inline constexpr std::size_t mib = 1024 * kib;
inline constexpr completion all_levels[] = {completion::committed, completion::delivered,
                                            completion::matched};

/// Memory that all ranks share, to coordinate in ways that do not pass through Onward.
struct board {
  static constexpr int max_ranks = 256;

  std::atomic<pid_t> pid[max_ranks];
  std::atomic<bool> frozen[max_ranks];
  std::atomic<int> arrivals;
  std::atomic<int> value[4];  // A case's own.
};

/// One rank of a running case.
class rank_context {
 public:
  explicit rank_context(onward::job& job)
      : world(job.world()), rank(world.rank()), size(world.size()), job_(job) {}

  /// These two throw if the operation fails.
  void send(onward::const_buffer data, int to, int tag = 0,
            completion level = completion::committed) const;
  onward::status receive(onward::mutable_buffer data, int from, int tag = 0) const;

  void poll() const { job_.poll(); }
  void poll_for(std::chrono::milliseconds time) const;
  void poll_until(const std::function<bool()>& holds) const;
  /// Calls job::finish(), for a case that has more to check afterwards.
  void leave() const { job_.finish(); }

  /// Every rank calls it first. It sends messages between rank 0 and the others, and no more.
  board& open_board();
  /// A barrier that sends nothing. It polls while it waits.
  void meet();

  /// Stops this process, with all its threads, until another rank thaws it.
  void freeze() const;
  [[nodiscard]] bool is_frozen(int other) const;
  /// Waits for `other` to freeze, and continues it.
  void thaw(int other) const;

  const onward::communicator& world;
  const int rank;
  const int size;

 private:
  onward::job& job_;
  board* board_ = nullptr;
  int meetings_ = 0;
};

struct test_case {
  std::string_view name;
  int ranks;
  void (*run)(rank_context&);
  /// NAME=value, with spaces between; set before the job starts.
  std::string_view settings = {};
  /// If not empty, the job must fail, and its output match this extended regular expression; or
  /// each of several, with " && " between.
  std::string_view failure = {};
  bool concurrent_threads = false;
};

std::span<const test_case> message_cases();
std::span<const test_case> completion_cases();
std::span<const test_case> load_cases();
std::span<const test_case> process_cases();
std::span<const test_case> fault_cases();
std::span<const test_case> socket_cases();
std::span<const test_case> window_cases();

/// Ends the job.
[[noreturn]] void fail(std::string_view what, onward::call_site site = onward::call_site::here());

/// Waits without calling Onward.
void sleep_until(const std::function<bool()>& holds);
/// Waits, and throws if the operation failed.
void complete(onward::operation& operation);
template <class Operation>
void complete_all(std::deque<Operation>& operations) {
  for (Operation& operation : operations) complete(operation);
}
template <class Operation>
Operation& start(std::deque<Operation>& operations, Operation operation) {
  Operation& placed = operations.emplace_back(std::move(operation));
  placed.start();
  return placed;
}

/// Bytes in which every place, for every seed, is unlike the others.
void fill(std::span<std::byte> data, std::uint64_t seed);
bool holds_pattern(std::span<const std::byte> data, std::uint64_t seed);

class payload {
 public:
  explicit payload(std::size_t size) : bytes(size) {}
  payload(std::size_t size, std::uint64_t seed) : bytes(size) { fill(bytes, seed); }

  operator onward::const_buffer() const { return {bytes.data(), bytes.size()}; }
  operator onward::mutable_buffer() { return {bytes.data(), bytes.size()}; }
  [[nodiscard]] bool holds(std::uint64_t seed) const { return holds_pattern(bytes, seed); }

  std::vector<std::byte> bytes;
};

template <class T>
onward::mutable_buffer bytes_of(T& value) {
  return {&value, sizeof value};
}
inline constexpr onward::mutable_buffer nothing{};

/// A line of /proc/self/status, such as "VmRSS", in bytes.
std::size_t memory_figure(std::string_view name);

}  // namespace suite
