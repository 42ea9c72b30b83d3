// What runs where.
#pragma once

#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "text.hpp"

namespace onward::mpiexec {

struct program {
  words arguments;
  words variables;  // NAME=VALUE; a later one wins.
  std::string directory;
  std::string search_path;  // Tried before PATH.

  auto fields() { return std::tie(arguments, variables, directory, search_path); }
};

enum class binding_unit : std::uint8_t { share, none, thread, core, numa, package };

/// How each host runs its ranks.
struct run_settings {
  binding_unit bind_to = binding_unit::share;
  int units_per_rank = 1;
  bool report_bindings = false;
  bool redirect_mpi = true;
  int stdin_rank = 0;  // -1 for none.
  std::string prefix;

  auto fields() {
    return std::tie(bind_to, units_per_rank, report_bindings, redirect_mpi, stdin_rank, prefix);
  }
};

struct seat {
  int program = 0;
  int host = 0;

  bool operator==(const seat&) const = default;
};

struct job_plan {
  run_settings settings;
  std::vector<program> programs;
  words hosts;              // Each has a rank; the first has rank 0.
  std::vector<seat> seats;  // By rank.
};

}  // namespace onward::mpiexec
