// What runs where. Every host of a job works from the same plan.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "text.hpp"

namespace onward::mpiexec {

struct program {
  words arguments;
  words variables;  // NAME=VALUE; a later one wins.
  std::string directory;
  std::string search_path;  // Tried before PATH.

  bool operator==(const program&) const = default;
};

enum class binding_unit : std::uint8_t { share, none, thread, core, numa, package };

/// How each host runs its ranks.
struct run_settings {
  binding_unit bind_to = binding_unit::share;
  int units_per_rank = 1;
  bool report_bindings = false;
  bool label_output = false;
  bool redirect_mpi = true;
  int stdin_rank = 0;  // -1 for none.
  int timeout_seconds = 0;
  std::string prefix;

  bool operator==(const run_settings&) const = default;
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

  bool operator==(const job_plan&) const = default;
};

/// The plan as printable text, which every engine can carry in an environment variable.
std::string encode_plan(const job_plan& plan);
job_plan decode_plan(std::string_view text);

}  // namespace onward::mpiexec
