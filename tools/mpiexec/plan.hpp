// What runs where.
#pragma once

#include <string>
#include <tuple>
#include <vector>

#include "topology.hpp"

namespace onward::mpiexec {

struct program {
  words arguments;
  words variables;  // NAME=VALUE; a later one wins.
  std::string directory;
  std::string search_path;  // Tried before PATH.

  auto fields() { return std::tie(arguments, variables, directory, search_path); }
};

/// How each host runs its ranks.
struct run_settings {
  bool redirect_mpi = true;
  int stdin_rank = 0;  // -1 for none.
  std::string prefix;

  auto fields() { return std::tie(redirect_mpi, stdin_rank, prefix); }
};

struct seat {
  int program = 0;
  int host = 0;
  cpu_list cpus{};  // Empty if it is not bound.
};

struct job_plan {
  run_settings settings;
  std::vector<program> programs;
  words hosts;              // Each has a rank; the first has rank 0.
  std::vector<seat> seats;  // By rank.
  words notes{};            // What could not be done as asked.
};

}  // namespace onward::mpiexec
