#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "communicator/failure_news.hpp"
#include "communicator/state.hpp"

namespace onward::detail {

/// What the collectives keep for a whole rank; they define it.
struct collective_services;

/// One rank's communicators. It makes them, and breaks those that a failure or a revocation
/// concerns. Everything but the accessors needs the engine's lock.
class communicator_table {
 public:
  explicit communicator_table(message_engine& owner);
  ~communicator_table();
  communicator_table(const communicator_table&) = delete;
  communicator_table& operator=(const communicator_table&) = delete;

  [[nodiscard]] message_engine& owner() const noexcept { return engine_; }
  [[nodiscard]] directory& peers() const noexcept { return engine_.messages().known_peers(); }
  [[nodiscard]] host_memory* shared_memory() const noexcept { return shared_memory_; }
  [[nodiscard]] const communicator& world() const noexcept { return world_; }
  [[nodiscard]] const communicator& self() const noexcept { return self_; }
  notices& notice_exchange() noexcept { return notices_; }
  failure_news& news() noexcept { return news_; }

  /// A context that no other call, on any rank, returns; for a communicator of some of `among`.
  std::uint64_t new_context(const process_group& among,
                            context_owner kind = context_owner::application);
  [[nodiscard]] bool spans_jobs(const process_group& group) const noexcept;

  /// `group` holds this rank. Every member passes the same `context`. With a `remote` group it is
  /// an intercommunicator. Throws onward::error if this rank has the context in use.
  communicator make(std::uint64_t context, process_group group, process_group remote = {});
  /// Null once it has been freed.
  [[nodiscard]] std::shared_ptr<const communicator_state> find(std::uint64_t context) const;

  /// Returns how many failures are acknowledged now.
  std::size_t acknowledge(communicator_state& comm, std::size_t count);

  /// Each is told of every failed peer, after the communicators have been.
  std::vector<std::function<void(peer_id)>> failure_listeners;
  std::shared_ptr<collective_services> collectives;

 private:
  friend class failure_news;
  using closures = std::vector<std::pair<std::uint64_t, closure>>;

  [[nodiscard]] std::vector<std::shared_ptr<communicator_state>> live() const;
  void remember(const std::shared_ptr<communicator_state>& made);
  void on_failure(peer_id dead);
  void on_revocation(std::uint64_t context);
  static void note_failure(communicator_state& comm, peer_id dead, closures& closing);
  static void break_up(communicator_state& comm, const closure& how, closures& closing);

  message_engine& engine_;
  host_memory* shared_memory_;
  notices notices_;
  failure_news news_;
  std::array<std::uint64_t, 3> contexts_made_{};  // For each owner.
  std::map<std::uint64_t, std::weak_ptr<communicator_state>> by_context_;
  std::size_t size_after_sweep_ = 0;
  communicator world_;
  communicator self_;
};

inline communicator_table& table_of(const communicator& comm) noexcept {
  return *state_of(comm).table;
}

}  // namespace onward::detail
