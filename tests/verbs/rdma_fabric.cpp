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
  node(rdma_fabric& fabric, detail::job_map map)
      : peers(std::move(map), {[this](std::string_view key, std::string_view address) {
                                 fabric_.addresses_[{peers.job().rank, std::string(key)}] = address;
                               },
                               [this](int owner, std::string_view key) {
                                 return fabric_.addresses_.at({owner, std::string(key)});
                               }}),
        fabric_(fabric) {}

  std::string obstacle(detail::peer_id peer) override { return inner->obstacle(peer); }
  [[nodiscard]] std::string_view name() const noexcept override { return inner->name(); }
  [[nodiscard]] int descriptor() const noexcept override { return inner->descriptor(); }
  detail::channel& channel_to(detail::peer_id peer) override { return inner->channel_to(peer); }
  detail::channel* next_channel(detail::peer_id peer, const detail::channel& given_up) override {
    return inner->next_channel(peer, given_up);
  }
  detail::remote_memory* remote() noexcept override { return inner->remote(); }
  void close() noexcept override { inner->close(); }
  [[nodiscard]] bool closed() const noexcept override { return inner->closed(); }

  bool poll() noexcept override {
    inner->attach(*sink_);
    return fabric_.ranks_sleep ? poll_or_sleep() : inner->poll();
  }

  [[gnu::noinline]] bool poll_or_sleep() noexcept {
    // A rank that was frozen gets its own time to find out about a path.
    if (fabric_.now_ - std::exchange(last_poll_, fabric_.now_) > std::chrono::seconds(30)) {
      fabric_.idle_seconds_ = 0;
    }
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
  std::vector<fake::device*> devices;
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
  duration last_poll_{};
};

rdma_fabric::rdma_fabric(const std::vector<host>& hosts, const job_shape& shape)
    : dice_(shape.seed), notes_(hosts.size()), devices_(hosts.size()) {
  if (shape.has_fallback) {
    fallback_.emplace(shape.seed, simulator::fake_options{.max_body = 4096,
                                                          .chunk_size = 4096,
                                                          .queue_frames = 2,
                                                          .max_connect_delay = 3,
                                                          .expose_chance = 50,
                                                          .bulk_chance = 100});
  }
  detail::job_map map;
  map.size = static_cast<int>(hosts.size()) + shape.absent_ranks;
  std::vector<int> host_of(map.size);
  for (int rank = 0; rank < map.size; ++rank) host_of[rank] = rank / shape.ranks_per_host;
  map.host_of = std::move(host_of);
  for (map.rank = 0; map.rank < std::ssize(hosts); ++map.rank) {
    detail::job_map own = map;
    if (shape.alter_map) shape.alter_map(own);
    open(hosts[map.rank], std::move(own));
  }
}

void rdma_fabric::open(const host& wanted, detail::job_map map) {
  const int rank = map.rank;
  node& added = *nodes_.emplace_back(std::make_unique<node>(*this, std::move(map)));
  const auto plug_in = [&](const fake::device_spec& spec, std::size_t slot) {
    devices_.resize(std::max(devices_.size(), slot + 1));
    devices_[slot] = std::make_unique<fake::device>(spec, slot + 1, static_cast<medium&>(*this));
    added.devices.push_back(devices_[slot].get());
  };
  plug_in(wanted.device, rank);
  for (const fake::device_spec& spec : wanted.more_devices) plug_in(spec, devices_.size());

  detail::verbs::options settings = wanted.settings;
  settings.clock = [this] { return now_; };
  settings.note = [this, rank](std::string_view text) { notes_[rank].emplace_back(text); };
  added.network.on_fallback = [this, rank](auto, auto, const std::string& cause) {
    notes_[rank].push_back("fallback: " + cause);
  };
  fake::plug_in(added.devices);
  detail::opening opening = detail::open_verbs(added.peers, settings);
  fake::plug_in({});
  if (!opening.opened) throw std::runtime_error(opening.problem);
  added.inner = std::move(opening.opened);
}

rdma_fabric::~rdma_fabric() = default;

void rdma_fabric::tear_down() {
  nodes_.clear();
  devices_.clear();
}

detail::network& rdma_fabric::join(const detail::directory& peers) {
  detail::network& joined = nodes_[peers.job().rank]->network;
  if (fallback_) joined.add(*fallback_->join(peers).transports().front());
  return joined;
}

std::vector<std::string> rdma_fabric::complaints() const {
  return breaches_.empty() && fallback_ ? fallback_->complaints() : breaches_;
}

fake::device& rdma_fabric::device(int rank, std::size_t nth) { return *nodes_[rank]->devices[nth]; }
detail::transport& rdma_fabric::transport(int rank) { return *nodes_[rank]; }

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
  if (fallback_) moved |= fallback_->tick();
  if (!late_completions || dice_.percent(5)) moved |= drive(&fake::device::complete, 70);
  if (dice_.percent(1) && moved && traffic_takes_time) now_ += 20ms;
  if (moved || drive(&fake::device::transmit, 100)) return true;
  if (drive(&fake::device::complete, 100)) return true;

  // Only a timer makes up for a lost datagram. A few idle seconds are enough for every rank to
  // try again, or to condemn a path; if all of those are lost as well, their target is frozen or
  // cut off.
  if (!datagram_lost_ || ++idle_seconds_ > (fallback_ ? 60 : 16)) return false;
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
      return from.spec.island == each->spec.island ? each.get() : nullptr;
    }
  }
  return nullptr;
}

ibv_wc_status rdma_fabric::carry(fake::device& from, const ibv_ah_attr& to, fake::packet& load) {
  const bool datagram = load.head.type == IBV_QPT_UD;
  // A new request gets its own time to find out about its path.
  if (datagram &&
      datagrams_seen_.emplace(reinterpret_cast<const char*>(load.data.data()), load.data.size())
          .second) {
    idle_seconds_ = 0;
  }
  if (datagram && datagrams_to_lose > 0 && dice_.percent(50)) {
    --datagrams_to_lose;
    datagram_lost_ = true;
    idle_seconds_ = 0;
    return IBV_WC_SUCCESS;
  }
  fake::device* target = drops && drops(from, to, load) ? nullptr : find_target(from, to);
  const ibv_wc_status status = target != nullptr ? target->receive(load) : IBV_WC_RETRY_EXC_ERR;
  if (status != IBV_WC_SUCCESS) {
    datagram_lost_ |= datagram;
  } else if (load.head.size != 0 && !(datagram && drops)) {
    idle_seconds_ = 0;
  }
  return status;
}

}  // namespace onward::verbs_test
