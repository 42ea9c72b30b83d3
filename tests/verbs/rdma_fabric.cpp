#include "rdma_fabric.hpp"

#include <poll.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <utility>

namespace onward::verbs_test {

/// One rank's network: the transport, behind a model of the engine's way of sleeping.
class rdma_fabric::node final : public detail::transport {
 public:
  node(rdma_fabric& fabric, int rank, int ranks)
      : peers({.rank = rank, .size = ranks, .host_of = std::vector<int>(ranks)},
              {[&fabric, rank](std::string_view, std::string_view address) {
                 fabric.addresses_[rank] = address;
               },
               [&fabric](int owner, std::string_view) { return fabric.addresses_[owner]; }}),
        fabric_(fabric) {}

  std::string obstacle(detail::peer_id peer) override { return inner->obstacle(peer); }
  [[nodiscard]] std::string_view name() const noexcept override { return inner->name(); }
  [[nodiscard]] int descriptor() const noexcept override { return inner->descriptor(); }
  detail::channel& channel_to(detail::peer_id peer) override { return inner->channel_to(peer); }
  void close() noexcept override { inner->close(); }
  [[nodiscard]] bool closed() const noexcept override { return inner->closed(); }

  bool poll() noexcept override {
    inner->attach(*sink_);
    if (!fabric_.ranks_sleep) return inner->poll();
    while (asleep_since_ == awake || woken()) {
      if (std::exchange(asleep_since_, awake) != awake) inner->disarm();
      if (inner->poll()) return true;
      inner->arm();
      if (inner->poll()) {
        inner->disarm();
        return true;
      }
      asleep_since_ = fabric_.now_;
    }
    return false;
  }

  detail::directory peers;
  std::unique_ptr<detail::transport> inner;
  detail::network network{*this};

 private:
  static constexpr duration awake{0};

  /// The transport's alarm runs on the real clock, so the simulated one has to stand in for it.
  [[nodiscard]] bool woken() const noexcept {
    pollfd wake{descriptor(), POLLIN, 0};
    return asleep_since_ != fabric_.now_ || ::poll(&wake, 1, 0) != 0;
  }

  rdma_fabric& fabric_;
  duration asleep_since_ = awake;
};

rdma_fabric::rdma_fabric(const std::vector<host>& hosts, std::uint64_t seed)
    : dice_(seed), cut_(hosts.size()), notes_(hosts.size()), addresses_(hosts.size()) {
  for (std::size_t rank = 0; rank < hosts.size(); ++rank) {
    const auto lid = static_cast<std::uint16_t>(rank + 1);
    devices_.push_back(
        std::make_unique<fake::device>(hosts[rank].device, lid, static_cast<medium&>(*this)));
    detail::verbs::options settings = hosts[rank].settings;
    settings.clock = [this] { return now_; };
    settings.note = [this, rank](std::string_view text) { notes_[rank].emplace_back(text); };
    fake::plug_in({devices_.back().get()});
    node& added = *nodes_.emplace_back(std::make_unique<node>(*this, rank, hosts.size()));
    detail::opening opening = detail::open_verbs(added.peers, settings);
    fake::plug_in({});
    if (!opening.opened) throw std::runtime_error(opening.problem);
    added.inner = std::move(opening.opened);
  }
}

rdma_fabric::~rdma_fabric() = default;

void rdma_fabric::tear_down() {
  nodes_.clear();
  devices_.clear();
}

detail::network& rdma_fabric::join(const detail::directory& peers) {
  detail::job_map map = peers.job();
  node& joining = *nodes_[map.rank];
  if (alter_map) alter_map(map);
  joining.peers.set_job(std::move(map));
  joining.inner->join();
  return joining.network;
}

detail::transport& rdma_fabric::transport(int rank) { return *nodes_[rank]; }
detail::transport& rdma_fabric::verbs(int rank) { return *nodes_[rank]->inner; }

bool rdma_fabric::drive(bool (fake::device::*stage)(std::uint64_t), int chance) {
  bool moved = false;
  for (const auto& each : devices_) {
    for (int turns = 0; turns < 8 && dice_.percent(chance) && (*each.*stage)(dice_.next());
         ++turns) {
      moved = true;
    }
  }
  return moved;
}

bool rdma_fabric::tick() {
  using namespace std::chrono_literals;
  bool moved = drive(&fake::device::transmit, 70);
  if (!late_completions || dice_.percent(5)) moved |= drive(&fake::device::complete, 70);
  if (dice_.percent(1) && moved) now_ += 20ms;
  if (moved || drive(&fake::device::transmit, 100)) return true;
  if (drive(&fake::device::complete, 100)) return true;

  // Only a timer makes up for a lost datagram. A few idle seconds are enough for every rank to
  // try again; if all of those are lost as well, their target is frozen or cut off.
  if (!datagram_lost_ || ++idle_seconds_ > 16) return false;
  now_ += 1s;
  return true;
}

fake::device* rdma_fabric::find_target(const fake::device& from, const ibv_ah_attr& to) {
  const ibv_gid_entry* source = from.gid_at(to.grh.sgid_index);
  const auto is_target = [&](const ibv_gid_entry& entry) {
    return entry.gid_type == source->gid_type && routes(*source) && routes(entry) &&
           std::memcmp(&entry.gid, &to.grh.dgid, sizeof entry.gid) == 0;
  };
  for (const auto& each : devices_) {
    if (from.spec.ethernet ? std::ranges::any_of(each->spec.gids, is_target)
                           : each->lid == to.dlid) {
      return cut_[from.lid - 1] || cut_[each->lid - 1] ? nullptr : each.get();
    }
  }
  return nullptr;
}

ibv_wc_status rdma_fabric::carry(fake::device& from, const ibv_ah_attr& to,
                                 const fake::packet& load) {
  const bool datagram = load.head.type == IBV_QPT_UD;
  if (datagram && datagrams_to_lose > 0 && dice_.percent(50)) {
    --datagrams_to_lose;
    datagram_lost_ = true;
    idle_seconds_ = 0;
    return IBV_WC_SUCCESS;
  }
  fake::device* target = find_target(from, to);
  const ibv_wc_status status = target != nullptr ? target->receive(load) : IBV_WC_RETRY_EXC_ERR;
  if (status != IBV_WC_SUCCESS) {
    datagram_lost_ |= datagram;
  } else if (!load.data.empty()) {
    idle_seconds_ = 0;
  }
  return status;
}

}  // namespace onward::verbs_test
