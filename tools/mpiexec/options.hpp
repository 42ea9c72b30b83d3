// What the user has asked for, by the command line, its files and the environment.
#pragma once

#include <optional>

#include "host_file.hpp"
#include "layout.hpp"
#include "plan.hpp"
#include "rank_file.hpp"

namespace onward::mpiexec {

/// One part of `prog1 : prog2`.
struct program_request {
  program what;
  std::optional<int> ranks;
  host_list hosts;         // From -host.
  words host_files;        // Those named in this part.
  host_list listed_hosts;  // What they hold, a line at a time.
  layout shape;
};

/// Patterns are as console.hpp describes.
struct output_style {
  std::string label;
  bool time_stamps = false;
  bool merge_errors = false;
  std::string out_file;
  std::string err_file;
  bool files_only = false;
};

struct options {
  enum class action : std::uint8_t { run, dry_run, help, help_all, version };

  action wanted = action::run;
  std::vector<program_request> programs;
  std::string program_file;
  bool in_tuning_file = false;
  run_settings settings;
  words variables;  // For every program.
  output_style output;

  host_list hosts;                // From -hosts and host files, a line at a time.
  std::string default_host_file;  // For a job that names no other.
  int default_slots = 1;
  std::vector<rank_line> rank_file;
  std::optional<int> ranks_per_host;
  std::optional<int> universe_size;
  layout default_shape;  // From variables and MCA settings.
  bool may_oversubscribe = true;
  bool skip_this_host = false;
  bool show_map = false;
  bool show_hosts = false;
  bool show_bindings = false;

  int timeout_seconds = 0;
  bool show_stacks = false;  // At the time limit.
  bool recovery = false;     // The job outlives ranks that die.

  std::string engine;        // Empty to choose one.
  std::string launcher;      // Hydra's name for the way to reach other hosts.
  std::string remote_shell;  // What to run in place of ssh.
  words shell_arguments;
  words srun_arguments;
  words launcher_arguments;  // For whichever of the two is used.
  std::string interface;
  std::optional<words> exported;  // If not all variables are to reach other hosts, those that are.
  words port_ranges;
  std::optional<int> first_port;
  std::optional<int> port_count;

  words notes;  // One line for each thing that was asked for and has no effect.
};

/// Reads `environment`, a list of NAME=VALUE, and then the arguments after mpiexec's own name,
/// with the files that they name.
options parse_options(const words& arguments, const words& environment = {});

/// What the environment alone asks for.
options parse_environment(const words& environment);

/// The value that the ranks of `part` will see; empty if it is not set.
std::string variable_for(const options& job, const program_request& part, const std::string& name);

/// `kind` is for the message of the failure: "host file".
std::string read_users_file(const std::string& path, const std::string& kind);

}  // namespace onward::mpiexec
