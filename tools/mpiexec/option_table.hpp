// The one table of flags, MCA settings and variables, in the dialects of Open MPI 4 and 5, Hydra,
// Intel MPI and Cray's PALS.
#pragma once

#include <span>

#include "options.hpp"

namespace onward::mpiexec {

/// One use of a row.
struct option_use {
  options& job;
  program_request& part;
  layout& shape;         // The part's for a flag, and otherwise the job's default.
  std::string name;      // As the table has it, without a dash.
  std::string spelling;  // As the user gave it: "-np", "--mca btl" or "HYDRA_IFACE".
  words values;

  [[nodiscard]] const std::string& value() const { return values.at(0); }
  [[nodiscard]] bool is_flag() const { return &shape == &part.shape; }
  [[nodiscard]] option_use with_value(const std::string& other) const;
  [[noreturn]] void reject(const std::string& expected) const;
  [[nodiscard]] int count(std::string_view text) const;
  [[nodiscard]] int count() const { return count(value()); }
  [[nodiscard]] bool is_on(std::string_view text) const;
  void ignore(std::string_view reason = ", which has no meaning for Onward") const;
  /// Whether the environment has `setting` itself, which only the command line outranks. If that
  /// differs from `wanted`, a note says so.
  [[nodiscard]] bool yields_to(const std::string& setting, const std::string& wanted) const;
  /// Sets one of Onward's settings for every rank, unless it yields to it.
  void set(const std::string& setting, const std::string& to) const;
};

/// What the last of `assignments` that names `name` gives it.
std::optional<std::string> assigned_value(const words& assignments, const std::string& name);

/// As read_users_file(), but each only once.
const std::string& contents_of(options& job, const std::string& path, const char* kind);

/// Does what has to wait until all options are known.
void settle(options& job);

enum class treatment : std::uint8_t {
  obeyed,
  granted,  ///< It asks for what happens anyway.
  noted,    ///< It cannot change where or how the job runs, and is ignored with one line.
  refused,
};

struct option_row {
  treatment kind;
  /// A flag starts with a dash, and takes one or two. An MCA setting is in lower case, and may
  /// also come from a tuning file, OMPI_MCA_* or PRTE_MCA_*. A variable is in upper case. '*' is a
  /// wildcard, and the first row that matches wins.
  std::string_view names;
  /// A word for each value that a flag takes. If there is none, a setting or variable is a switch.
  std::string_view values;
  std::string_view text;  // The help; for a refusal, the cure; for a note, any reason.
  void (*apply)(const option_use&) = nullptr;
};

std::span<const option_row> option_table();

/// With `all`, every row; otherwise the flags that are obeyed.
std::string help_text(bool all);

// The longer rows' actions.

// options.cpp
void apply_mca(const option_use& use);
void read_tuning_files(const option_use& use);
void export_variable(const option_use& use);
void export_list(const option_use& use);
void assign_for_job(const option_use& use);
void assign_for_program(const option_use& use);

// layout_options.cpp
void set_ranks_per_host(const option_use& use);
void set_mapping(const option_use& use);
void set_ranking(const option_use& use);
void set_binding(const option_use& use);
void set_cpu_set(const option_use& use);
void set_pals_binding(const option_use& use);
void set_pin_switch(const option_use& use);
void set_pin_cell(const option_use& use);
void set_pin_domain(const option_use& use);
void set_pin_list(const option_use& use);
void set_pin_order(const option_use& use);
void read_rank_file(const option_use& use);

// run_options.cpp
void set_pml(const option_use& use);
void set_interfaces(const option_use& use);
void set_netmask(const option_use& use);
void set_partition(const option_use& use);
void set_btl(const option_use& use);
void set_fabrics(const option_use& use);
void set_intel_provider(const option_use& use);
void add_port_range(const option_use& use);
void set_output(const option_use& use);
void set_output_directory(const option_use& use);
void set_display(const option_use& use);
void set_runtime_options(const option_use& use);
void set_timeout(const option_use& use);
void set_stdin(const option_use& use);
void set_launcher(const option_use& use);
void set_recovery(const option_use& use);

}  // namespace onward::mpiexec
