#include "simulator/cluster.hpp"

#include <optional>
#include <stdexcept>
#include <utility>

#include "collectives/services.hpp"

namespace onward::simulator {
namespace {

/// In a smaller job no rank rests, so that whatever a test does to one is noticed at any moment.
constexpr int ranks_that_may_rest = 100;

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
  bool awake = false;
  bool idle = false;  // In its last turn.
};

cluster::cluster(int size, fabric& wires, std::uint64_t seed, const detail::protocol_limits& limits,
                 int hosts, int absent)
    : fabric_(wires), dice_(seed) {
  detail::job_map map;
  map.size = size + absent;
  const int ranks_per_host = (map.size + hosts - 1) / hosts;
  std::vector<int> host_of(map.size);
  for (int rank = 0; rank < map.size; ++rank) host_of[rank] = rank / ranks_per_host;
  std::vector<std::string> names;
  for (int host = 0; host <= host_of.back(); ++host) names.push_back("host" + std::to_string(host));
  map.host_of = std::move(host_of);
  map.host_names = std::move(names);
  wires.on_work = [this](int rank) { wake(*members_[rank]); };

  std::vector<detail::network*> networks;
  for (map.rank = 0; map.rank < size; ++map.rank) {
    member& joining = *members_.emplace_back(std::make_unique<member>());
    joining.peers.set_job(map);
    joining.pace = dice_.one_of({25, 75, 100, 100});
    networks.push_back(&wires.join(joining.peers));
    wake(joining);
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

cluster::~cluster() {
  fabric_.on_work = [](int /*rank*/) {};
}

detail::communicator_table& cluster::table(int rank) noexcept { return *members_[rank]->table; }
void cluster::freeze(int rank) noexcept { members_[rank]->frozen = true; }
void cluster::thaw(int rank) noexcept {
  members_[rank]->frozen = false;
  wake(*members_[rank]);
}
bool cluster::frozen(int rank) const noexcept { return members_[rank]->frozen; }

void cluster::find_dead(int watcher, int dead) {
  const detail::engine::guard held(engine(watcher));
  table(watcher).news().declare_failed(detail::peer_id{dead}, "its process has ended");
}

void cluster::wake(member& rank) {
  rank.idle = false;
  if (!std::exchange(rank.awake, true)) awake_.push_back(&rank);
}

bool cluster::take_turn(member& rank) {
  rank.idle = true;
  if (rank.frozen) return false;
  bool moved = false;
  {
    const detail::engine::guard held(*rank.engine);
    moved = rank.engine->poll_all();
    moved |= rank.engine->run_application_lane();
  }
  if (application) moved |= application(rank.peers.job().rank);
  if (moved) wake(rank);
  return moved;
}

bool cluster::step() {
  dice_.shuffle(awake_);
  bool moved = false;
  // By index: a turn may wake others.
  for (std::size_t i = 0, count = awake_.size(); i != count; ++i) {
    if (dice_.percent(awake_[i]->pace)) moved |= take_turn(*awake_[i]);
  }
  if (size() >= ranks_that_may_rest) {
    std::erase_if(awake_, [this](member* rank) {
      rank->awake = !rank->frozen && !(rank->idle && fabric_.lets_rest(rank->peers.job().rank));
      return !rank->awake;
    });
  }
  if (fabric_.tick() || moved) return true;
  for (std::size_t i = 0; i != awake_.size(); ++i) moved |= take_turn(*awake_[i]);
  if (fabric_.tick() || moved) return true;

  // This is where real ranks would go to sleep, so a poll that wrongly says "nothing happened"
  // shows up as a hang.
  for (const auto& rank : members_) {
    if (!rank->awake) moved |= take_turn(*rank);
  }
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
