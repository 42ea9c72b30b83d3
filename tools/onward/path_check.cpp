#include "path_check.hpp"

#include <algorithm>
#include <chrono>

#include <fmt/core.h>

#include <onward/task.hpp>

#include "communicator/table.hpp"
#include "support/encoding.hpp"

namespace onward::tool {
namespace {

using namespace detail;
using clock = std::chrono::steady_clock;

constexpr int echo_tag = 0;
constexpr int findings_tag = 1;

/// The first two ranks of each host; the second is missing where there is one alone.
std::vector<std::vector<int>> first_ranks_by_host(const job_map& map) {
  std::vector<std::vector<int>> hosts(map.host_names.size());
  for (int rank = 0; rank < map.size; ++rank) {
    std::vector<int>& ranks = hosts[map.host_of[rank]];
    if (ranks.size() < 2) ranks.push_back(rank);
  }
  return hosts;
}

/// Every rank goes through these in the same order, so none waits for one that waits for it.
std::vector<std::pair<int, int>> pairs_to_check(const job_map& map) {
  constexpr std::size_t most_hosts_for_all_pairs = 16;
  const auto hosts = first_ranks_by_host(map);
  std::vector<std::pair<int, int>> pairs;
  for (const std::vector<int>& ranks : hosts) {
    if (ranks.size() == 2) pairs.emplace_back(ranks[0], ranks[1]);
  }
  const bool all = hosts.size() <= most_hosts_for_all_pairs;
  for (std::size_t distance = 1; distance < hosts.size(); distance += all ? 1 : distance) {
    // Pairs that share no host come together, and so run at once.
    for (const std::size_t parity : {0U, 1U}) {
      for (std::size_t host = 0; host + distance < hosts.size(); ++host) {
        if (host / distance % 2 == parity) {
          pairs.emplace_back(hosts[host][0], hosts[host + distance][0]);
        }
      }
    }
  }
  return pairs;
}

struct echo_result {
  double best_seconds = 1e9;  // One way.
  bool intact = true;
};

echo_result echo(const communicator& world, int peer, std::size_t size, int rounds) {
  std::vector<unsigned char> out(size);
  std::vector<unsigned char> in(size);
  echo_result result;
  for (int round = 0; round < rounds; ++round) {
    if (world.rank() > peer) {
      run(world.receive(in, peer, echo_tag));
      run(world.send(in, peer, echo_tag));
      continue;
    }
    for (std::size_t i = 0; i < size; ++i) out[i] = static_cast<unsigned char>(i % 251 + round);
    const clock::time_point began = clock::now();
    run(world.send(out, peer, echo_tag));
    run(world.receive(in, peer, echo_tag));
    const std::chrono::duration<double> took = clock::now() - began;
    result.best_seconds = std::min(result.best_seconds, took.count() / 2);
    result.intact &= in == out;
  }
  return result;
}

/// Only the lower rank's finding means anything.
finding check_pair(const communicator& world, int peer) {
  constexpr std::size_t large = std::size_t{4} << 20U;
  const echo_result small_echo = echo(world, peer, 8, 50);
  const echo_result large_echo = echo(world, peer, large, 3);

  message_engine& owner = table_of(world).owner();
  const engine::guard hold(owner);
  const auto name = [&](int rank) { return table_of(world).peers().describe(peer_id{rank}); };
  const std::string path =
      name(world.rank()) + " to " + name(peer) + " over " +
      std::string(owner.messages().peers().find(peer_id{peer})->transport_name) + ": ";
  if (!small_echo.intact || !large_echo.intact) {
    return {finding::severity::problem, "path",
            path + "messages come back altered; suspect the memory, the adapter or its driver"};
  }
  return {finding::severity::fact, "path",
          fmt::format("{}{:.1f} us, {:.0f} MB/s", path, small_echo.best_seconds * 1e6,
                      large / large_echo.best_seconds / 1e6)};
}

/// From the first rank of each host, which are the only ones that have any.
std::vector<finding> gather_findings(const communicator& world, const std::vector<finding>& own) {
  std::vector<finding> all;
  for (const std::vector<int>& ranks : first_ranks_by_host(table_of(world).peers().job())) {
    const int source = ranks.front();
    if (world.rank() != source && world.rank() != 0) continue;
    std::string bytes = encode(own);
    if (world.rank() != 0) {
      run(world.send(bytes, 0, findings_tag));
      continue;
    }
    if (source != 0) run(world.receive(resized(bytes), source, findings_tag));
    for (finding& each : decode<std::vector<finding>>(bytes)) {
      all.push_back(std::move(each));
    }
  }
  return all;
}

}  // namespace

std::vector<finding> check_paths(const communicator& world) {
  std::vector<finding> own;
  for (const auto& [low, high] : pairs_to_check(table_of(world).peers().job())) {
    if (world.rank() == low) own.push_back(check_pair(world, high));
    if (world.rank() == high) check_pair(world, low);
  }
  return gather_findings(world, own);
}

std::vector<finding> gather_faults(const communicator& world, const std::vector<finding>& own) {
  const job_map& map = table_of(world).peers().job();
  std::vector<finding> faults;
  for (const finding& each : own) {
    if (each.level == finding::severity::fact) continue;
    faults.push_back(
        {each.level, each.topic, map.host_names[map.host_of[map.rank]] + ": " + each.text});
  }
  return gather_findings(world, faults);
}

}  // namespace onward::tool
