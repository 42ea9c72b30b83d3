#pragma once

#include <optional>

#include "buffer_pool.hpp"
#include "memory/registration_cache.hpp"
#include "ports.hpp"

namespace onward::detail::verbs {

struct memory_region final : registration {
  owned<ibv_mr> handle;
};

/// How a cache registers memory in `domain`.
registration_cache::registrar registrar_for(const library& api, ibv_pd* domain);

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
  [[nodiscard]] ibv_srq* shared_queue() const noexcept { return shared_queue_.get(); }
  [[nodiscard]] int completion_descriptor() const noexcept { return channel_->fd; }
  buffer_pool& pool() noexcept { return *pool_; }
  registration_cache& cache() noexcept { return *cache_; }

  owned<ibv_cq> create_completion_queue(std::size_t entries);
  queue_pair create_queue_pair();
  /// Pins the receive buffers of the nth peer to connect, unless start-up has.
  void provide_for(std::size_t nth_peer);
  /// To the shared queue, or to `own` on a device that has none. Returns as ibv_post_recv does.
  int post_receive(std::size_t buffer, ibv_qp* own) noexcept;

  /// Empty if refused. The first refusal earns a note.
  registration_cache::lease pin(std::span<const std::byte> memory, rights wanted) noexcept;

  /// Every send holds an entry of the completion queue until it is known to be over: one that asks
  /// for no completion still gets one if it fails.
  [[nodiscard]] bool has_completion_entry() const noexcept { return free_entries_ != 0; }
  void take_completion_entry() noexcept { --free_entries_; }
  void return_completion_entries(std::size_t count) noexcept { free_entries_ += count; }
  /// Unsignalled sends on an idle connection hold theirs for ever, so they may only have half.
  [[nodiscard]] bool completion_entries_scarce() const noexcept {
    return free_entries_ <= send_entries_ / 2 + 1;
  }

  /// Reads and acknowledges the completion channel's events.
  void clear_completion_events() noexcept;

 private:
  [[nodiscard]] registration_cache::limits cache_limits(bool fork_safe) const noexcept;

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
  std::size_t send_entries_ = 0;
  std::size_t free_entries_ = 0;
  std::uint32_t inline_request_;
  bool noted_refusal_ = false;
};

void set_nonblocking(int descriptor);

}  // namespace onward::detail::verbs
