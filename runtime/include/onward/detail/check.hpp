#pragma once

// How the MPI layer tells the checker what a program does. It is no part of the native interface.
// docs/checking.md says what is found, and docs/architecture.md how.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include <onward/communicator.hpp>
#include <onward/reduction.hpp>
#include <onward/window.hpp>

namespace onward::detail::check {

/// The basic types of one element of a datatype, in order.
struct pattern {
  struct run {
    std::string name;
    scalar_type scalar;
    std::uint64_t size;
    std::uint64_t count;

    static auto fields(auto& r) { return std::tie(r.name, r.scalar, r.size, r.count); }
  };
  static constexpr std::size_t most_runs = 64;

  std::vector<run> runs;
  /// The element has more runs than these.
  bool cut = false;

  static auto fields(auto& p) { return std::tie(p.runs, p.cut); }
};

using pattern_id = std::uint32_t;
/// Raw or packed bytes, which agree with any pattern.
inline constexpr pattern_id untyped = 0;

/// A type signature: a pattern, repeated for so many bytes.
struct signature {
  pattern_id repeated = untyped;
  std::uint64_t bytes = 0;

  static auto fields(auto& s) { return std::tie(s.repeated, s.bytes); }
};

enum class call_form : std::uint8_t { blocking, nonblocking, persistent };
enum class message_role : std::uint8_t { standard_send, synchronous_send, buffered_send, receive };
enum class thread_level : std::uint8_t { single, funneled, serialized, multiple };
enum class access_mode : std::uint8_t { read, write, atomic_read, atomic_write };
/// What allows a one-sided access. `alone` is a lock that no other rank can hold too.
enum class epoch_kind : std::uint8_t { fence, group, shared_lock, alone };

/// Any handle. Those of different kinds differ.
using handle = std::uintptr_t;
/// In a collective, each of the ranks that this one faces.
inline constexpr int everyone = -1;

struct window_access {
  handle window;
  remote_buffer target;
  access_mode mode;
  epoch_kind epoch;
  /// This rank's part of the window, if others may be using that too.
  std::span<const std::byte> exposed;
};

struct fence_assertions {
  bool none_precede;
  bool none_succeed;
};

/// What a status says of a receive.
struct receipt {
  int source = any_source;
  int tag = any_tag;
  bool cancelled = false;
  bool truncated = false;
};

class recorder;
struct task;

/// One MPI call, from before it is made until after. Unless it converts to true, only attach() may
/// be called. Ranks are those of the communicator or window that the call names.
class ONWARD_API call {
 public:
  /// `name` is a literal. With `any_thread`, the thread level does not restrict the call.
  call(const char* name, const void* caller, call_form form, bool any_thread) noexcept;
  ~call();
  call(const call&) = delete;
  call& operator=(const call&) = delete;

  explicit operator bool() const noexcept { return recorder_ != nullptr; }
  /// After a call that may have started or ended the job: whether one is being checked now.
  bool attach() noexcept;

  // Before the call: what it is to do. Nothing counts until begin().

  pattern_id intern(const pattern& types);
  void reads(const const_buffer& memory);
  void writes(const const_buffer& memory);
  void transfers(message_role role, const communicator& comm, int peer, int tag, signature data);
  void receives_claimed(handle message, signature data);

  /// It is a collective on a communicator, or on a window or file.
  void joins(const communicator& comm);
  void joins(handle object);
  /// `everyone` stands for this rank, which on an intercommunicator has no number to give.
  void rooted_at(int rank);
  /// What all ranks must pass alike, in words.
  void agrees_on(std::string_view terms);
  void gives(int peer, signature data);
  void takes(int peer, signature data);

  void accesses(const window_access& access);
  void pairs(signature source, signature destination);
  void fences(handle window, fence_assertions asserted);
  /// MPI_Win_lock, MPI_Win_lock_all or MPI_Win_start.
  void opens_epoch(handle window);
  void ends_access(handle window, std::span<const int> targets);

  /// It may complete this request; `surely` if it returns only once it has. Requests are numbered
  /// in the order of these calls.
  void watches(handle request, bool surely);
  void restarts(handle request);
  void cancels(handle request);
  void frees(handle any);
  void closes(const communicator& comm) noexcept;
  /// Other ranks may learn from it how far this one is, though no message says so.
  void signals();

  void begin();
  /// In place of begin(), if the arguments are wrong.
  void doubt();

  // After the call.

  void failed();
  void finished(const receipt& status);
  /// `done` if the work is, though the program does not know yet.
  void gave_request(handle request, bool done);
  void completed(std::size_t watched, const receipt& status);
  /// The program has seen that the request is done, and keeps it.
  void seen_done(handle request);
  void made(handle object, const char* kind);
  /// A window or a file.
  void opened(handle object);
  void closed(handle object);
  /// A probe has found a message. It has `claimed` it, unless that is 0.
  void probed(const communicator& comm, const receipt& status, bool chosen, handle claimed);
  void flushed(handle window, int rank, bool remotely);
  void exposed(handle window, const process_group& origins);
  void provides(thread_level level);

 private:
  friend class recorder;

  task& own_task();

  recorder* recorder_;
  const char* name_;
  const void* caller_;
  call_form form_;
  bool counted_ = false;
  bool certain_ = false;
  const communicator* comm_ = nullptr;
  std::shared_ptr<task> task_;
  std::vector<std::shared_ptr<task>> others_;  // Of the requests that it watches or restarts.
  bool restarts_ = false;
  std::optional<std::uint64_t> closed_context_;
};

/// Ends the checks that compare ranks, because the program is about to do what they cannot follow.
ONWARD_API void stop_comparing(std::string_view reason);

}  // namespace onward::detail::check
