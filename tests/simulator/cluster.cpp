#include "simulator/cluster.hpp"

#include <optional>
#include <stdexcept>

namespace onward::simulator {
namespace {

/// One failure dooms all collectives. Only peers in use can hold up anything else.
void fail_peers_in_use(detail::engine& rank) {
  const detail::engine::guard held(rank);
  std::vector<int> peers = {(rank.map().rank + 1) % rank.map().size};
  for (const auto& known : rank.messages().peers().all()) peers.push_back(known->rank);
  for (const int peer : peers) {
    if (peer != rank.map().rank) rank.fail_peer(peer, "the simulation is over");
  }
}

}  // namespace

struct cluster::member {
  detail::job_map map;
  std::optional<detail::engine> engine;
  int pace = 100;  // Its chance of a turn in a step, in percent.
  bool frozen = false;
};

cluster::cluster(int size, fabric& wires, std::uint64_t seed, const detail::protocol_limits& limits,
                 int hosts)
    : fabric_(wires), dice_(seed) {
  detail::job_map map;
  map.size = size;
  const int ranks_per_host = (size + hosts - 1) / hosts;
  for (int rank = 0; rank < size; ++rank) map.host_of.push_back(rank / ranks_per_host);
  for (int host = 0; host <= map.host_of.back(); ++host) {
    map.host_names.push_back("host" + std::to_string(host));
  }

  std::vector<detail::network*> networks;
  for (map.rank = 0; map.rank < size; ++map.rank) {
    member& joining = *members_.emplace_back(std::make_unique<member>());
    joining.map = map;
    joining.pace = dice_.one_of({25, 75, 100, 100});
    networks.push_back(&wires.join(joining.map));
    order_.push_back(&joining);
  }
  for (int rank = 0; rank < size; ++rank) {
    member& m = *members_[rank];
    m.engine.emplace(m.map, *networks[rank], limits);
    m.engine->on_fatal = [this, rank](const std::string& cause) {
      fatal_errors_.push_back("rank " + std::to_string(rank) + ": " + cause);
    };
  }
}

cluster::~cluster() = default;

detail::engine& cluster::engine(int rank) noexcept { return *members_[rank]->engine; }
void cluster::freeze(int rank) noexcept { members_[rank]->frozen = true; }
void cluster::thaw(int rank) noexcept { members_[rank]->frozen = false; }
bool cluster::frozen(int rank) const noexcept { return members_[rank]->frozen; }

bool cluster::take_turn(member& rank) {
  if (rank.frozen) return false;
  bool moved = false;
  {
    const detail::engine::guard held(*rank.engine);
    moved = rank.engine->poll_all();
    moved |= rank.engine->run_application_lane();
  }
  if (application) moved |= application(rank.map.rank);
  return moved;
}

bool cluster::step() {
  dice_.shuffle(order_);
  bool moved = false;
  for (member* rank : order_) {
    if (dice_.percent(rank->pace)) moved |= take_turn(*rank);
  }
  if (fabric_.tick() || moved) return true;

  // This is where real ranks would go to sleep, so a poll that wrongly says "nothing happened"
  // shows up as a hang.
  for (member* rank : order_) moved |= take_turn(*rank);
  return fabric_.tick() || moved;
}

void cluster::settle() {
  constexpr int step_limit = 10'000'000;
  for (int steps = 0; step(); ++steps) {
    if (steps == step_limit) throw std::runtime_error("the simulated job never comes to rest");
  }
}

void cluster::abandon(const std::vector<operation*>& pending) {
  application = nullptr;
  for (const auto& m : members_) fail_peers_in_use(*m->engine);
  for (operation* op : pending) op->cancel();
  for (const auto& m : members_) {
    // A collective that fails goes on to its next step, which may be with another peer.
    while (m->engine->progress()) fail_peers_in_use(*m->engine);
  }
}

std::vector<std::string> cluster::complaints() const {
  std::vector<std::string> all = fabric_.complaints();
  all.insert(all.end(), fatal_errors_.begin(), fatal_errors_.end());
  return all;
}

}  // namespace onward::simulator
