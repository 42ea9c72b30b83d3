// The command line, in the dialects of Open MPI and Hydra.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "host_file.hpp"
#include "plan.hpp"

namespace onward::mpiexec {

/// One part of `prog1 : prog2`.
struct program_request {
  program what;
  std::optional<int> ranks;
  host_list hosts;  // From -host.
};

struct output_style {
  bool label = false;
};

struct options {
  enum class action : std::uint8_t { run, dry_run, help, version };

  action wanted = action::run;
  std::vector<program_request> programs;
  run_settings settings;
  words variables;  // For every program.
  output_style output;
  int timeout_seconds = 0;
  bool recovery = false;  // The job outlives ranks that die.
  std::optional<int> universe_size;

  host_list hosts;  // From a host file or -hosts.
  std::optional<int> ranks_per_host;
  bool deal_by_host = false;
  bool may_oversubscribe = true;

  std::string engine;        // Empty to choose one.
  std::string launcher;      // Hydra's name for the way to reach other hosts.
  std::string remote_shell;  // What to run in place of ssh.
  words shell_arguments;
  std::string interface;

  words notes;  // One line for each thing that was asked for and has no effect.
};

/// Parses the arguments after mpiexec's own name, and reads the host files that they name.
options parse_options(const words& arguments);

/// Applies Open MPI's `--mca name value`.
void apply_mca(options& to, const std::string& name, const std::string& value);

host_list read_host_file(const std::string& path);

std::string help_text();

}  // namespace onward::mpiexec
