#pragma once

#include <optional>

#include "buffer_pool.hpp"
#include "memory/registration_cache.hpp"
#include "ports.hpp"
#include "transport/remote_memory.hpp"

namespace onward::detail::verbs {

struct memory_region final : registration {
  owned<ibv_mr> handle;
};

/// A window's memory, which counts against the cache's budget while it is registered.
struct window_region final : remote_region {
  window_region(registration_cache& payer, std::size_t pinned) noexcept
      : budget(payer), size(pinned) {}
  ~window_region() override { budget.restore(size); }

  registration_cache& budget;
  std::size_t size;
  owned<ibv_mr> handle;
};

/// How a cache registers memory in `domain`, with the `further` access flags.
registration_cache::registrar registrar_for(const library& api, ibv_pd* domain,
                                            unsigned further = 0);

/// An open port, and what all connections through it share. Failures throw `unusable`.
class adapter {
 public:
  /// A reliable queue pair in the reset state.
  struct queue_pair {
    owned<ibv_qp> handle;
    std::uint32_t inline_limit = 0;
  };
  /// The most that is ever sent inline, whatever is granted.
  static constexpr std::uint32_t inline_ceiling = 1024;

  adapter(port where, options settings, const pool_plan& plan);
  adapter(const adapter&) = delete;
  adapter& operator=(const adapter&) = delete;

  [[nodiscard]] const library& api() const noexcept { return api_; }
  [[nodiscard]] const port& where() const noexcept { return port_; }
  [[nodiscard]] const options& settings() const noexcept { return options_; }
  [[nodiscard]] const pool_plan& plan() const noexcept { return plan_; }
  [[nodiscard]] ibv_pd* domain() const noexcept { return domain_.get(); }
  [[nodiscard]] ibv_cq* sends() const noexcept { return sends_.get(); }
  [[nodiscard]] ibv_cq* receives() const noexcept { return receives_.get(); }
  [[nodiscard]] int completion_descriptor() const noexcept { return channel_->fd; }
  /// Why registrations cannot outlive their transfers in this process, with the cure; or null.
  [[nodiscard]] const char* cache_obstacle() const noexcept { return cache_obstacle_; }
  buffer_pool& pool() noexcept { return *pool_; }
  registration_cache& cache() noexcept { return *cache_; }
  [[nodiscard]] registration_cache::limits cache_limits() const noexcept;
  /// Null if each connection has a receive queue of its own.
  receive_queue* shared_receives() noexcept { return shared_ ? &*shared_ : nullptr; }

  owned<ibv_cq> create_completion_queue(std::size_t entries);
  queue_pair create_queue_pair();

  // The shares of the queue pairs and of the receive buffers.

  /// Books a new connection, and returns its first credits. Only one `to_peer`, and not to this
  /// rank itself, may be prepaid.
  credit_window admit(bool to_peer);
  void dismiss(credit_window first) noexcept;
  /// Pins the buffers that have been booked.
  void provide();
  /// Books and pins up to `wanted` more buffers for a credit window, and returns how many.
  unsigned lend(unsigned wanted) noexcept;
  void take_back(unsigned count) noexcept;

  /// Empty if refused. The first refusal earns a note.
  registration_cache::lease pin(std::span<const std::byte> memory, rights wanted) noexcept;
  /// The same for a window, with all the access that peers can have. Null if refused.
  std::unique_ptr<window_region> pin_window(std::span<std::byte> memory) noexcept;

  /// Every send holds an entry of the completion queue until it is known to be over: one that asks
  /// for no completion still gets one if it fails.
  [[nodiscard]] bool has_completion_entry() const noexcept { return free_entries_ != 0; }
  void take_completion_entry() noexcept { --free_entries_; }
  void return_completion_entries(std::size_t count) noexcept { free_entries_ += count; }
  /// Unsignalled sends on an idle connection hold theirs for ever, so they may only have half.
  [[nodiscard]] bool completion_entries_scarce() const noexcept {
    return free_entries_ <= plan_.send_entries / 2 + 1;
  }

  /// Reads and acknowledges the completion channel's events.
  void clear_completion_events() noexcept;

 private:
  [[nodiscard]] const char* find_cache_obstacle(bool fork_safe) const;
  void note_refusal(std::size_t size, int code, std::string_view outcome) const;
  void find_inline_limit();
  queue_pair try_queue_pair() noexcept;
  [[nodiscard]] bool fits(credit_window first, std::size_t receives,
                          std::size_t bytes) const noexcept;

  const library& api_;
  port port_;
  options options_;
  pool_plan plan_;
  owned<ibv_pd> domain_;
  std::optional<buffer_pool> pool_;
  std::optional<registration_cache> cache_;
  owned<ibv_comp_channel> channel_;
  owned<ibv_cq> sends_;
  owned<ibv_cq> receives_;
  owned<ibv_srq> shared_queue_;
  std::optional<receive_queue> shared_;
  std::size_t free_entries_;
  std::size_t connections_ = 0;
  std::size_t prepaid_left_;
  std::size_t booked_;  // Receive buffers, with the prepaid and the lent ones.
  std::size_t lent_ = 0;
  std::uint32_t inline_request_;
  const char* cache_obstacle_ = nullptr;
  bool noted_refusal_ = false;
  bool noted_window_ = false;
};

void set_nonblocking(int descriptor);

}  // namespace onward::detail::verbs
