#include "simulator/cluster.hpp"

#include <optional>
#include <stdexcept>

#include "collectives/services.hpp"

namespace onward::simulator {
namespace {

/// One failure breaks the world. Only peers in use can hold up anything else.
void fail_peers_in_use(detail::communicator_table& rank) {
  const detail::engine::guard held(rank.owner());
  rank.news().fall_silent();
  const detail::job_map& job = rank.peers().job();
  std::vector peers = {detail::peer_id{(job.rank + 1) % job.size}};
  detail::protocol& messages = rank.owner().messages();
  for (const auto& known : messages.peers().all()) peers.push_back(known->id);
  messages.posted().for_each([&](const detail::match_operation& op) {
    if (detail::access::peer(op) != detail::peer_id::any) peers.push_back(detail::access::peer(op));
  });
  for (const detail::peer_id peer : peers) {
    if (peer != rank.peers().self()) messages.fail_peer(peer, "the simulation is over");
  }
}

}  // namespace

struct cluster::member {
  detail::directory peers;
  std::optional<detail::message_engine> engine;
  std::optional<detail::communicator_table> table;
  int pace = 100;  // Its chance of a turn in a step, in percent.
  bool frozen = false;
};

cluster::cluster(int size, fabric& wires, std::uint64_t seed, const detail::protocol_limits& limits,
                 int hosts, int absent)
    : fabric_(wires), dice_(seed) {
  detail::job_map map;
  map.size = size + absent;
  const int ranks_per_host = (map.size + hosts - 1) / hosts;
  for (int rank = 0; rank < map.size; ++rank) map.host_of.push_back(rank / ranks_per_host);
  for (int host = 0; host <= map.host_of.back(); ++host) {
    map.host_names.push_back("host" + std::to_string(host));
  }

  std::vector<detail::network*> networks;
  for (map.rank = 0; map.rank < size; ++map.rank) {
    member& joining = *members_.emplace_back(std::make_unique<member>());
    joining.peers.set_job(map);
    joining.pace = dice_.one_of({25, 75, 100, 100});
    networks.push_back(&wires.join(joining.peers));
    order_.push_back(&joining);
  }
  for (int rank = 0; rank < size; ++rank) {
    member& m = *members_[rank];
    m.engine.emplace(m.peers, *networks[rank], limits);
    detail::start_collectives(m.table.emplace(*m.engine));
    m.table->news().on_expelled = [&m](const std::string& /*cause*/) { m.frozen = true; };
    m.engine->on_fatal = [this, rank](const std::string& cause) {
      fatal_errors_.push_back("rank " + std::to_string(rank) + ": " + cause);
    };
  }
}

cluster::~cluster() = default;

detail::communicator_table& cluster::table(int rank) noexcept { return *members_[rank]->table; }
void cluster::freeze(int rank) noexcept { members_[rank]->frozen = true; }
void cluster::thaw(int rank) noexcept { members_[rank]->frozen = false; }
bool cluster::frozen(int rank) const noexcept { return members_[rank]->frozen; }

void cluster::find_dead(int watcher, int dead) {
  const detail::engine::guard held(engine(watcher));
  table(watcher).news().declare_failed(detail::peer_id{dead}, "its process has ended");
}

bool cluster::take_turn(member& rank) {
  if (rank.frozen) return false;
  bool moved = false;
  {
    const detail::engine::guard held(*rank.engine);
    moved = rank.engine->poll_all();
    moved |= rank.engine->run_application_lane();
  }
  if (application) moved |= application(rank.peers.job().rank);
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
  for (const auto& m : members_) fail_peers_in_use(*m->table);
  for (operation* op : pending) op->cancel();
  for (const auto& m : members_) {
    // A collective that fails goes on to its next step, which may be with another peer.
    while (m->engine->progress()) fail_peers_in_use(*m->table);
  }
}

std::vector<std::string> cluster::complaints() const {
  std::vector<std::string> all = fabric_.complaints();
  all.insert(all.end(), fatal_errors_.begin(), fatal_errors_.end());
  return all;
}

}  // namespace onward::simulator
