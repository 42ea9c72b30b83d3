// Finds the row for each flag, setting and variable, wherever it was written.
#include "options.hpp"

#include <fnmatch.h>

#include <array>
#include <filesystem>

#include "failure.hpp"
#include "option_table.hpp"
#include "system.hpp"
#include "text_file.hpp"

namespace onward::mpiexec {
namespace {

using word_span = std::span<const std::string>;

// A pattern that begins with a wildcard is for MCA settings, and must not catch a flag or a
// variable.
const option_row* find_row(const std::string& name) {
  static const auto patterns = [] {
    std::vector<std::pair<std::string, const option_row*>> all;
    for (const option_row& row : option_table()) {
      for (std::string& each : split(row.names, " ")) all.emplace_back(std::move(each), &row);
    }
    return all;
  }();
  const bool is_setting = !name.starts_with('-') && name == lower(name);
  for (const auto& [pattern, row] : patterns) {
    const bool for_settings = pattern.starts_with('*') || pattern.starts_with('[');
    if ((is_setting || !for_settings) && ::fnmatch(pattern.c_str(), name.c_str(), 0) == 0) {
      return row;
    }
  }
  return nullptr;
}

bool is_setting_name(const std::string& name) {
  return lower(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") ==
             std::string::npos &&
         find_row(lower(name)) != nullptr;
}

void apply_row(const option_row& row, const option_use& use) {
  if (row.kind == treatment::obeyed) row.apply(use);
  if (row.kind == treatment::noted) row.text.empty() ? use.ignore() : use.ignore(row.text);
  if (row.kind == treatment::refused) {
    const bool is_variable = use.spelling.find_first_of(" -") == std::string::npos;
    throw failure(use.spelling + " is not supported: " + std::string(row.text) +
                  (is_variable ? "; and unset it" : ""));
  }
}

// For an MCA setting or a variable. An empty value is one that is not set.
void apply_setting(options& job, layout& shape, const std::string& name,
                   const std::string& spelling, const std::string& value) {
  const option_row* row = find_row(name);
  if (row == nullptr || name.starts_with('-') || value.empty()) return;
  if (row->kind == treatment::obeyed && &shape == &job.default_shape) {
    source& strongest = job.known.strongest[row->names];
    if (strongest > job.reading) return;
    strongest = job.reading;
  }
  program_request none;
  option_use use{job, none, shape, name, spelling, {value}};
  if (row->kind == treatment::obeyed && row->values.empty()) {
    if (!use.is_on(value)) return;
    use.values.clear();
  }
  apply_row(*row, use);
}

// Whether it is in mpiexec's environment or is being given to the ranks.
void apply_variable(options& job, layout& shape, const std::string& assignment) {
  const std::size_t equals = assignment.find('=');
  if (equals == std::string::npos) return;
  const std::string name = assignment.substr(0, equals);
  const std::string value = assignment.substr(equals + 1);
  const auto begins = [&](const char* prefix) { return name.starts_with(prefix); };
  constexpr std::array families{"HYDRA_", "I_MPI_", "MPIEXEC_", "MPICH_", "MPIR_", "UCX_", "FI_"};
  if (begins("OMPI_MCA_") || begins("PRTE_MCA_")) {
    apply_setting(job, shape, lower(name.substr(9)), name, value);
  } else if (std::ranges::any_of(families, begins)) {
    apply_setting(job, shape, name, name, value);
  }
}

// Takes one flag and its values from the front of `rest`.
void parse_flag(options& job, program_request& part, layout& shape, word_span& rest) {
  const std::string& word = rest.front();
  rest = rest.subspan(1);
  const std::size_t equals = word.find('=');
  const std::string spelling = word.substr(0, equals);
  const std::string name = spelling.substr(spelling.starts_with("--") ? 2 : 1);
  const option_row* row = find_row('-' + name);
  if (row == nullptr) {
    throw failure("unknown option " + quote(spelling) +
                  "; see mpiexec --help. The program's own options go after its name");
  }
  option_use use{job, part, shape, name, spelling, {}};
  if (equals != std::string::npos) use.values.push_back(word.substr(equals + 1));

  const std::size_t wanted = split(row->values, " ").size();
  if (use.values.size() > wanted && row->kind != treatment::refused) use.reject("no value");
  while (use.values.size() < wanted) {
    // Hydra takes NAME=VALUE as one word too.
    if (name.ends_with("env") && !use.values.empty() &&
        use.value().find('=') != std::string::npos) {
      break;
    }
    if (rest.empty()) throw failure(spelling + " must be followed by " + std::string(row->values));
    use.values.push_back(rest.front());
    rest = rest.subspan(1);
  }
  apply_row(*row, use);
}

bool wants_only_text(const options& job) {
  return job.wanted != options::action::run && job.wanted != options::action::dry_run;
}

// Takes flags, and the program if there is one, up to and with the next ':'.
program_request parse_part(options& job, program_request part, word_span& rest) {
  while (!rest.empty() && rest.front().starts_with('-') && rest.front() != "--") {
    parse_flag(job, part, part.shape, rest);
    if (wants_only_text(job)) return part;
  }
  if (!rest.empty() && rest.front() == "--") rest = rest.subspan(1);
  const auto end = std::ranges::find(rest, ":");
  part.what.arguments.assign(rest.begin(), end);
  rest = {end == rest.end() ? end : end + 1, rest.end()};
  return part;
}

// Flags with no program, on the command line or on a line of their own, hold for the lines below.
void read_program_file(options& job, program_request common) {
  const std::string path = std::exchange(job.program_file, "");
  job.in_program_file = true;
  for_each_line(contents_of(job, path, "file of programs"), path, [&](const std::string& line) {
    const words all = shell_words(line);
    for (word_span rest = all; !rest.empty();) {
      program_request start = common;
      start.hosts.clear();
      start.host_files.clear();
      program_request part = parse_part(job, start, rest);
      if (part.hosts.empty()) part.hosts = common.hosts;
      if (part.host_files.empty()) part.host_files = common.host_files;
      if (!job.program_file.empty()) throw failure("one file of programs cannot name another");
      if (!part.what.arguments.empty()) {
        job.programs.push_back(std::move(part));
      } else if (part.ranks == common.ranks) {
        common = std::move(part);
      } else {
        throw failure("a count of ranks has no program; put both on one line");
      }
    }
  });
  if (job.programs.empty()) {
    throw failure(path + ": no programs; list one on each line, as -n 4 ./a");
  }
}

std::string assignment_of(const option_use& use) {
  std::string text = join(use.values, "=");
  if (text.starts_with('=') || use.value().empty()) use.reject("the name of a variable");
  return text;
}

void assign(const option_use& use, bool for_job, const std::string& assignment) {
  (for_job ? use.job.variables : use.part.what.variables).push_back(assignment);
  apply_variable(use.job, for_job ? use.job.default_shape : use.part.private_shape, assignment);
}

// A name without a value needs nothing more, unless the environment is being held back.
void export_one(const option_use& use, bool for_job, const std::string& text) {
  if (text.find('=') != std::string::npos) return assign(use, for_job, text);
  if (text.ends_with('*')) {
    use.job.exported_patterns.push_back(text);
  } else if (const auto value = assigned_value(use.job.environment, text)) {
    (for_job ? use.job.variables : use.part.what.variables).push_back(text + '=' + *value);
  } else {
    use.job.notes.push_back("ignoring " + use.spelling + ' ' + text + ", which is not set");
  }
}

// A line holds "name = value", or flags: "-x A=1 --mca btl tcp".
void read_tuning_line(options& job, const std::string& path, const std::string& line) {
  if (line[line.find_first_not_of(" \t\f\v")] == '-') {
    const words all = shell_words(line);
    program_request none;
    for (word_span rest = all; !rest.empty();) {
      if (!is_one_of(rest.front(), "-x --x -mca --mca -prtemca --prtemca -pmixmca --pmixmca")) {
        throw failure(quote(rest.front()) + " cannot be in a tuning file; only -x and --mca can");
      }
      parse_flag(job, none, job.default_shape, rest);
    }
    job.variables.insert(job.variables.end(), none.what.variables.begin(),
                         none.what.variables.end());
    return;
  }
  const std::size_t equals = line.find('=');
  const words name = shell_words(line.substr(0, equals));
  if (equals == std::string::npos || name.size() != 1 || !is_setting_name(name[0])) {
    throw failure(quote(line) + " is not of the form name = value");
  }
  apply_setting(job, job.default_shape, lower(name[0]), name[0] + " in " + path,
                join(shell_words(line.substr(equals + 1)), " "));
}

void read_tuning_file(options& job, const std::string& path) {
  if (std::exchange(job.in_tuning_file, true)) throw failure("one tuning file cannot name another");
  for_each_line(contents_of(job, path, "tuning file"), path,
                [&](const std::string& line) { read_tuning_line(job, path, line); });
  job.in_tuning_file = false;
}

void read_home_directory(options& job, const std::string& home) {
  std::error_code ignored;
  for (const char* name : {"/.prte/mca-params.conf", "/.openmpi/mca-params.conf"}) {
    if (std::filesystem::exists(home + name, ignored)) read_tuning_file(job, home + name);
  }
  for (const char* name : {"/.mpiexec.conf", "/.mpiexec.hydra.conf"}) {
    if (!std::filesystem::exists(home + name, ignored)) continue;
    job.notes.push_back("ignoring " + home + name + "; give its options on the command line");
  }
}

void read_arguments(options& job, const words& arguments) {
  word_span rest = arguments;
  do {
    program_request part = parse_part(job, {}, rest);
    if (wants_only_text(job)) return;
    if (!job.program_file.empty()) {
      if (!part.what.arguments.empty() || !job.programs.empty() || !rest.empty()) {
        throw failure("programs are named both in " + job.program_file +
                      " and on the command line; put them all in one place");
      }
      read_program_file(job, std::move(part));
    } else if (part.what.arguments.empty() || (rest.empty() && arguments.back() == ":")) {
      throw failure("no program to run; try mpiexec -n 4 ./program, or mpiexec --help");
    } else {
      job.programs.push_back(std::move(part));
    }
  } while (!rest.empty());
}

options read_everything(const words* arguments, words environment) {
  std::ranges::sort(environment);  // So that the outcome does not depend on the shell's order.
  const auto read = [&](foreknowledge known) {
    options job;
    job.known = std::move(known);
    job.environment = environment;
    if (const auto home = assigned_value(environment, "HOME")) read_home_directory(job, *home);
    job.reading = source::environment;
    for (const std::string& each : environment) apply_variable(job, job.default_shape, each);
    job.reading = source::command_line;
    if (arguments != nullptr) read_arguments(job, *arguments);
    job.known.complete = true;
    return job;
  };
  options job = read(read({}).known);
  if (!wants_only_text(job)) settle(job);
  return job;
}

}  // namespace

void apply_mca(const option_use& use) {
  const std::string spelling = "--mca " + use.value();
  if (!is_setting_name(use.value())) use.reject("the name of a setting, a blank and its value");
  apply_setting(use.job, use.job.default_shape, lower(use.value()), spelling, use.values.at(1));
}

void read_tuning_files(const option_use& use) {
  for (const std::string& path : split(use.value(), ",:")) {
    read_tuning_file(use.job, path);
    if (use.job.known.files.at(path).empty()) {
      use.job.notes.push_back("the tuning file " + quote(path) + " is empty");
    }
  }
}

// Before the command line's first count of ranks, it is among the options of the whole job.
void export_variable(const option_use& use) {
  const bool for_job = use.job.programs.empty() && !use.part.ranks && !use.job.in_program_file;
  export_one(use, for_job, assignment_of(use));
}

void export_list(const option_use& use) {
  for (const std::string& item : split(use.value(), use.job.known.list_delimiter)) {
    export_one(use, true, item);
  }
}

void assign_for_job(const option_use& use) { assign(use, true, assignment_of(use)); }

void assign_for_program(const option_use& use) { assign(use, false, assignment_of(use)); }

options parse_environment(const words& environment) {
  return read_everything(nullptr, environment);
}

options parse_options(const words& arguments, const words& environment) {
  // Help must not depend on an environment that would be refused.
  const bool asks_for_text = arguments.size() == 1 && arguments[0].starts_with('-') &&
                             arguments[0].find('=') == std::string::npos;
  return read_everything(&arguments, asks_for_text ? words{} : environment);
}

}  // namespace onward::mpiexec
