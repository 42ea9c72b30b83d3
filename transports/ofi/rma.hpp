#pragma once

#include <functional>
#include <list>
#include <optional>
#include <unordered_map>
#include <vector>

#include "memory/registration_cache.hpp"
#include "ofi/contacts.hpp"
#include "ofi/packet_pool.hpp"
#include "transport/remote_memory.hpp"

namespace onward::detail::ofi {

/// Reads, writes and atomics: for windows, and for the data of bulk transfers. Whatever fits in a
/// packet is copied through one, and the rest is registered.
class rma final : public remote_memory {
 public:
  /// `on_work` is called when there is something new for a poll to do.
  rma(endpoint& port, packet_pool& pool, contacts& addresses, std::function<void()> on_work);

  std::unique_ptr<remote_region> share(std::span<std::byte> memory) noexcept override;
  [[nodiscard]] bool has_atomics() const noexcept override { return port_.has_atomics(); }
  void start(remote_access& access) noexcept override;
  void abandon(peer_id peer) noexcept override;

  /// Posts what has waited for room. Returns whether it posted or ended any.
  bool advance() noexcept;
  [[nodiscard]] bool idle() const noexcept { return unposted_.empty(); }
  /// A peer whose accesses have made no progress since the last call, if there is one.
  std::optional<peer_id> find_stuck() noexcept;
  [[nodiscard]] std::vector<peer_id> busy_targets() const;
  registration_cache& cache() noexcept { return cache_; }
  /// After this, no access may be started or finished.
  void deregister() noexcept;

 private:
  struct target;

  /// An access under way. If that is abandoned, this stays until the provider is done with it.
  struct job final : packet_owner, list_hook {
    job(rma& parent, target& peer, remote_access& started) noexcept
        : owner(parent), to(peer), access(&started) {}
    void on_finished(packet& done) noexcept override { owner.on_piece_finished(*this, done); }

    rma& owner;
    target& to;
    remote_access* access;
    std::list<job>::iterator place;
    registration_cache::lease registered;
    bool copied = false;
    bool failed = false;
    std::size_t posted = 0;  // Bytes.
    std::size_t pieces = 0;  // In flight.
  };

  /// It is linked while it has jobs with pieces to post.
  struct target : list_hook {
    fi_addr_t address = FI_ADDR_NOTAVAIL;
    bool abandoned = false;
    bool waiting_at_last_look = false;  // And no piece has finished since.
    std::size_t load = 0;               // The weight of the pieces in flight.
    std::list<job> jobs;
    list<job> waiting;
  };

  bool advance(target& to) noexcept;
  bool post_piece(job& work) noexcept;
  void on_piece_finished(job& work, packet& done) noexcept;
  void end_if_over(job& work) noexcept;

  endpoint& port_;
  packet_pool& pool_;
  contacts& contacts_;
  std::function<void()> on_work_;
  registration_cache cache_;
  std::unordered_map<peer_id, target> targets_;
  list<target> unposted_;
};

}  // namespace onward::detail::ofi
