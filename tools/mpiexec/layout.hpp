// How a program's ranks are to be mapped, ranked and bound, in Open MPI's terms.
#pragma once

#include <optional>

#include "topology.hpp"

namespace onward::mpiexec {

struct mapping {
  enum class way : std::uint8_t {
    slot,      ///< Fill each host in turn.
    node,      ///< Deal ranks out to the hosts.
    span,      ///< Deal them out to the objects of all hosts.
    pattern,   ///< Give each object `per_object` ranks.
    sequence,  ///< Follow the lines of the host file.
    cycle,     ///< Go round those lines, and fill the slots of each, as Hydra does.
  };

  way by = way::slot;
  level object = level::host;  // Within a host, ranks are dealt out to these.
  int per_object = 0;
  int group = 1;  // How many neighbouring objects count as one.
};

struct ranking {
  enum class way : std::uint8_t { slot, node, fill, span, object };

  way by = way::slot;
  level object = level::host;  // If one is named, it must be the mapping's.
};

struct binding {
  enum class way : std::uint8_t {
    none,
    share,    ///< An equal part of the host's cores.
    objects,  ///< `count` objects of one level.
    lists,    ///< A host's ranks take `lists` in turn.
    all,      ///< Every CPU of the layout's cpu_set.
  };

  way to = way::share;
  level object = level::core;
  int count = 1;  // 0 for OMP_NUM_THREADS.
  std::vector<cpu_list> lists{};
  bool may_overload = false;
  bool is_domain = false;  // Intel's, which ranks share only when none is free.
};

/// How Intel MPI lays a host's ranks over its sockets.
enum class socket_order : std::uint8_t {
  compact,  ///< Fill each in turn.
  bunch,    ///< Give each an equal run of consecutive ranks.
  scatter,  ///< Deal the ranks out to them.
};

/// What is left empty comes from an earlier program; from a later one, if none so far has a mapping
/// or a binding; or else from the job's default.
struct layout {
  std::optional<mapping> map;
  std::optional<ranking> rank;
  std::optional<binding> bind;
  std::optional<int> cpus_per_rank;  // 0 leaves it to the binding.
  std::optional<bool> threads_are_cpus;
  std::optional<std::vector<int>> cpu_set;  // Logical numbers.
  std::optional<bool> follows_cpu_set;      // Each rank takes the next of those.
  std::optional<socket_order> order;

  void inherit(const layout& other) {
    const auto take = [](auto& own, const auto& given) {
      if (!own) own = given;
    };
    take(map, other.map);
    take(rank, other.rank);
    take(bind, other.bind);
    take(cpus_per_rank, other.cpus_per_rank);
    take(threads_are_cpus, other.threads_are_cpus);
    take(cpu_set, other.cpu_set);
    take(follows_cpu_set, other.follows_cpu_set);
    take(order, other.order);
  }
};

}  // namespace onward::mpiexec
