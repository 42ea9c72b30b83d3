// What the user has asked for, by the command line, its files and the environment.
#pragma once

#include <map>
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
  std::optional<int> ranks_per_host;  // If it differs from an earlier program's.
  host_list hosts;                    // From -host, with any repeats.
  words host_files;                   // Those named in this part.
  host_list listed_hosts;             // What they hold, a line at a time.
  layout shape;                       // From flags. Other programs may inherit it.
  layout private_shape;               // From the variables that only this program gets.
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

/// Where a setting was written. Each outranks those before it.
enum class source : std::uint8_t { home_directory, environment, command_line };

/// Everything is read twice, since a setting may change the meaning of one that came before it.
/// This is what the first reading leaves for the second.
struct foreknowledge {
  std::map<std::string, std::string> files;      // A pipe can be read only once.
  std::map<std::string_view, source> strongest;  // By the names of a row.
  std::string pml;                               // If it is one that takes no notice of btl.
  std::string list_delimiter = ";";
  bool maps_by_flag = false;  // Which outranks a setting's :nolocal.
  bool complete = false;
};

struct options {
  enum class action : std::uint8_t { run, dry_run, help, help_all, version };

  action wanted = action::run;
  std::vector<program_request> programs;
  std::string program_file;
  foreknowledge known;
  source reading = source::home_directory;
  bool in_tuning_file = false;
  bool in_program_file = false;
  words environment;  // mpiexec's own, sorted.
  run_settings settings;
  words variables;   // For every program.
  program defaults;  // For one that has no directory or search path of its own.
  output_style output;

  host_list hosts;                // From -hosts and host files, a line at a time.
  std::string default_host_file;  // For a job that names no other.
  std::optional<int> default_slots;
  bool open_mpi_hosts = false;  // An option for hosts was spelt as Open MPI spells it.
  bool hydra_hosts = false;     // One was spelt as only Hydra and Intel MPI do.
  words ignored_allocations;    // By Open MPI's names, such as slurm, tm and gridengine; or "all".
  std::vector<rank_line> rank_file;
  std::optional<int> ranks_per_host;
  std::optional<level> one_rank_for_each;
  std::optional<int> universe_size;
  layout default_shape;  // From variables and MCA settings.
  bool may_oversubscribe = true;
  bool skip_this_host = false;
  bool skip_binding = false;  // For a dry run that shows no CPUs.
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
  words exported_patterns;
  std::string held_back_by;  // A flag that was meant for one program alone.
  words port_ranges;
  std::optional<int> first_port;
  std::optional<int> port_count;

  words notes;  // One line for each thing that was asked for and has no effect.
};

/// Reads Open MPI's files in the home directory; `environment`, a list of NAME=VALUE; and then the
/// arguments after mpiexec's own name, with the files that they name.
options parse_options(const words& arguments, const words& environment = {});

/// The same with no arguments.
options parse_environment(const words& environment);

/// The value that the ranks of `part` will see; empty if it is not set.
std::string variable_for(const options& job, const program_request& part, const std::string& name);

/// `kind` is for the message of the failure: "host file".
std::string read_users_file(const std::string& path, const std::string& kind);

}  // namespace onward::mpiexec
