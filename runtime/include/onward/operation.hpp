#pragma once

#include <atomic>
#include <coroutine>
#include <cstdint>
#include <span>

#include <onward/detail/config.hpp>
#include <onward/detail/list.hpp>
#include <onward/error.hpp>

namespace onward {

class operation;

/// What a report calls an operation or a wait: the caller's file and line, or a name such as
/// "MPI_Recv" with line 0. `text` must be a literal.
struct call_site {
  const char* text = "";
  int line = 0;

  static constexpr call_site here(const char* file = __builtin_FILE(),
                                  int line = __builtin_LINE()) noexcept {
    return {file, line};
  }
};

namespace detail {

class engine;
class protocol;
struct access;

/// Who may run a continuation. The background lane runs inside the engine, on whichever thread
/// drives it; the foreground lane likewise, but never on the progress thread. The application lane
/// runs outside the engine, on a thread that waits or polls.
enum class lane : std::uint8_t { background, foreground, application };

using continuation = void (*)(void* context) noexcept;

/// Polls the engine of this operation once. If that has completed any, returns where the last
/// of them was, which may be gone; or else null.
ONWARD_API const void* poll_for(const operation& pending) noexcept;

enum class operation_kind : std::uint8_t {
  send,
  receive,
  probe,
  routine,
  condition,
  outside,
  event,
  composite
};

}  // namespace detail

/// Something that starts once and completes exactly once. An operation is its own awaiter and its
/// own queue entry, so it allocates nothing; for the same reason it can be moved only until it
/// starts. Destroying a pending operation cancels it, and blocks until nothing uses its buffer.
class ONWARD_API operation : public detail::list_hook {
 public:
  operation& operator=(const operation&) = delete;

  /// Awaiting or waiting starts an operation; call this to start it earlier. Call it only once.
  virtual void start() noexcept = 0;

  /// Asks for an early end. The operation still completes: with errc::cancelled if the request
  /// came in time, and with its ordinary result if not. One that has not started never will.
  void cancel() noexcept;

  [[nodiscard]] bool started() const noexcept { return phase() != phase_t::fresh; }
  [[nodiscard]] bool done() const noexcept { return phase() == phase_t::done; }

  /// Once done: whether, and why, it failed.
  [[nodiscard]] bool failed() const noexcept { return failure_ != errc{}; }
  [[nodiscard]] std::error_code error_code() const noexcept {
    return failed() ? make_error_code(failure_) : std::error_code{};
  }
  /// The failure in full, with its peer and cause. Requires failed().
  [[nodiscard]] virtual onward::error error() const = 0;

  /// Starts the operation if need be, and drives progress until it is done.
  void wait() noexcept {
    if (!started()) start();
    if (!done()) block();
  }

  [[nodiscard]] const call_site& site() const noexcept { return site_; }
  void set_site(call_site site) noexcept { site_ = site; }

  /// Has `run(context)` called once this started operation is done. Returns false, and calls
  /// nothing, if it is done already. There is room for one continuation.
  bool notify(detail::continuation run, void* context,
              detail::lane lane = detail::lane::application) noexcept;

  bool await_ready() noexcept {
    if (!started()) start();
    return done();
  }
  bool await_suspend(std::coroutine_handle<> waiter) noexcept {
    return notify(&resume, waiter.address());
  }
  void await_resume() const {
    if (failed()) throw error();
  }

 protected:
  /// `ready` is complete, with its continuation still queued. `interrupted` is pending, but ends a
  /// wait_any().
  enum class phase_t : std::uint8_t { fresh, pending, ready, done, interrupted };

  operation(detail::engine& engine, detail::operation_kind kind, call_site site) noexcept
      : engine_(&engine), site_(site), kind_(kind) {}
  operation(operation&& other) noexcept : operation(*other.engine_, other.kind_, other.site_) {
    if (other.started()) other.refuse_move();
  }
  ~operation() = default;

  /// Drops the continuation, which will then never run. Needs the engine's lock.
  void forget_continuation() noexcept;
  /// Every final class that uses a buffer or a queue calls this first in its destructor.
  [[gnu::always_inline]] void settle() noexcept {
    if (const phase_t now = phase(); now != phase_t::done && now != phase_t::fresh) abandon();
  }
  /// The work of cancel(): called inside the engine, on a pending operation.
  virtual void withdraw() noexcept = 0;

  static void resume(void* address) noexcept {
    std::coroutine_handle<>::from_address(address).resume();
  }
  [[nodiscard]] phase_t phase() const noexcept { return phase_.load(std::memory_order_acquire); }

  detail::engine* engine_;
  call_site site_;
  detail::continuation continuation_ = nullptr;
  void* continuation_context_ = nullptr;
  std::atomic<phase_t> phase_ = phase_t::fresh;
  errc failure_{};
  detail::lane lane_ = detail::lane::application;
  detail::operation_kind kind_;

 private:
  friend class detail::engine;
  friend class detail::protocol;
  friend struct detail::access;

  void block() noexcept;
  void abandon() noexcept;
  [[gnu::cold]] void refuse_move() const noexcept;
};

/// Drives progress until every one of these started operations is done. Null entries are skipped.
ONWARD_API void wait_all(std::span<operation* const> operations,
                         call_site site = call_site::here()) noexcept;

/// Drives progress until one of these started operations is done, and returns the index of the
/// first that is. Null entries are skipped; if all are null, returns operations.size().
ONWARD_API std::size_t wait_any(std::span<operation* const> operations,
                                call_site site = call_site::here()) noexcept;

}  // namespace onward
