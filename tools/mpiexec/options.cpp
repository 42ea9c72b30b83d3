// Finds the row for each flag, setting and variable, wherever it was written.
#include "options.hpp"

#include <fnmatch.h>

#include <set>

#include <fmt/format.h>

#include "failure.hpp"
#include "option_table.hpp"
#include "system.hpp"
#include "text_file.hpp"

namespace onward::mpiexec {
namespace {

using word_span = std::span<const std::string>;

// A name that starts with a dash, or is in one case, can match only patterns of its own kind.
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

void apply_row(const option_row& row, const option_use& use) {
  if (row.kind == treatment::obeyed) row.apply(use);
  if (row.kind == treatment::noted) use.ignore();
  if (row.kind == treatment::refused) {
    throw failure(use.spelling + " is not supported: " + std::string(row.text));
  }
}

// For an MCA setting or a variable. An empty value is one that is not set.
void apply_setting(options& job, layout& shape, const std::string& name,
                   const std::string& spelling, const std::string& value) {
  const option_row* row = find_row(name);
  if (row == nullptr || name.starts_with('-') || value.empty()) return;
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
  if (name.starts_with("OMPI_MCA_") || name.starts_with("PRTE_MCA_")) {
    apply_setting(job, shape, lower(name.substr(9)), name, value);
  } else if (name.starts_with("HYDRA_") || name.starts_with("I_MPI_") ||
             name.starts_with("MPIEXEC_") || name.starts_with("MPICH_PORT")) {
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
  for_each_line(read_users_file(path, "file of programs"), path, [&](const std::string& line) {
    const words all = shell_words(line);
    for (word_span rest = all; !rest.empty();) {
      program_request start = common;
      start.hosts.clear();
      program_request part = parse_part(job, start, rest);
      if (part.hosts.empty()) part.hosts = common.hosts;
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

host_list read_host_lines(const options& job, const std::string& path) {
  return parse_host_lines(read_users_file(path, "host file"), path, job.default_slots);
}

// What depends on the order of the options is left until all are known.
void settle(options& job) {
  std::set<std::string> seen;
  for (program_request& part : job.programs) {
    for (const std::string& path : part.host_files) {
      const host_list lines = read_host_lines(job, path);
      part.listed_hosts.insert(part.listed_hosts.end(), lines.begin(), lines.end());
      if (seen.insert(path).second) job.hosts.insert(job.hosts.end(), lines.begin(), lines.end());
    }
  }
  if (job.hosts.empty() && !job.default_host_file.empty()) {
    job.hosts = read_host_lines(job, job.default_host_file);
  }
  if (job.first_port) {
    const int last = std::min(*job.first_port + job.port_count.value_or(65535) - 1, 65535);
    job.port_ranges.push_back(fmt::format("{}-{}", *job.first_port, last));
  }
  if (!job.port_ranges.empty()) {
    job.variables.insert(job.variables.begin(), "ONWARD_TCP_PORTS=" + join(job.port_ranges, ","));
  }
  if (job.recovery) job.variables.emplace_back("ONWARD_RECOVERY=1");
}

options read_environment(words environment) {
  options job;
  std::ranges::sort(environment);  // So that the outcome does not depend on the shell's order.
  for (const std::string& each : environment) apply_variable(job, job.default_shape, each);
  return job;
}

std::string assignment_of(const option_use& use) {
  std::string text = join(use.values, "=");
  if (text.starts_with('=') || use.value().empty()) use.reject("the name of a variable");
  return text;
}

void assign(const option_use& use, bool for_job, const std::string& assignment) {
  (for_job ? use.job.variables : use.part.what.variables).push_back(assignment);
  apply_variable(use.job, for_job ? use.job.default_shape : use.part.shape, assignment);
}

// A name without a value needs nothing more, unless the environment is being held back.
void export_one(const option_use& use, bool for_job, const std::string& text) {
  if (text.find('=') != std::string::npos) return assign(use, for_job, text);
  if (const char* value = std::getenv(text.c_str())) {
    (for_job ? use.job.variables : use.part.what.variables).push_back(text + '=' + value);
  } else if (!text.ends_with('*')) {
    use.job.notes.push_back("ignoring " + use.spelling + ' ' + text + ", which is not set");
  }
}

// A line holds "name = value", or flags: "-x A=1 --mca btl tcp".
void read_tuning_line(const option_use& use, const std::string& path, const std::string& line) {
  if (line[line.find_first_not_of(" \t\f\v")] == '-') {
    const words all = shell_words(line);
    program_request none;
    for (word_span rest = all; !rest.empty();) {
      if (!is_one_of(rest.front(), "-x --x -mca --mca -prtemca --prtemca -pmixmca --pmixmca")) {
        throw failure(quote(rest.front()) + " cannot be in a tuning file; only -x and --mca can");
      }
      parse_flag(use.job, none, use.job.default_shape, rest);
    }
    use.job.variables.insert(use.job.variables.end(), none.what.variables.begin(),
                             none.what.variables.end());
    return;
  }
  const std::size_t equals = line.find('=');
  const words name = shell_words(line.substr(0, equals));
  if (equals == std::string::npos || name.size() != 1 ||
      lower(name[0]).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") !=
          std::string::npos) {
    throw failure(quote(line) + " is not of the form name = value");
  }
  apply_setting(use.job, use.job.default_shape, lower(name[0]), name[0] + " in " + path,
                join(shell_words(line.substr(equals + 1)), " "));
}

}  // namespace

void option_use::reject(const std::string& expected) const {
  throw failure(spelling + " takes " + expected + ", not " + quote(join(values, " ")));
}

int option_use::count(std::string_view text) const {
  if (const auto number = to_count(text)) return *number;
  reject("a whole number from 1 to " + std::to_string(max_ranks));
}

bool option_use::is_on(std::string_view text) const {
  if (is_one_of(lower(text), "0 false no off disable disabled f n")) return false;
  if (to_int(text) || is_one_of(lower(text), "true yes on enable enabled t y")) return true;
  reject("1 or 0");
}

void option_use::ignore(const std::string& reason) const {
  const std::string shown =
      values.empty() ? "" : (spelling.starts_with('-') ? " " : "=") + join(values, " ");
  const std::string note = "ignoring " + spelling + shown + reason;
  if (std::ranges::count(job.notes, note) == 0) job.notes.push_back(note);
}

void option_use::set(const std::string& setting, const std::string& to) const {
  job.variables.push_back(setting + '=' + to);
}

void apply_mca(const option_use& use) {
  const std::string spelling = "--mca " + use.value();
  if (use.value().starts_with('-') || find_row(lower(use.value())) == nullptr) {
    use.reject("the name of a setting, and its value");
  }
  apply_setting(use.job, use.job.default_shape, lower(use.value()), spelling, use.values.at(1));
}

void read_tuning_files(const option_use& use) {
  if (std::exchange(use.job.in_tuning_file, true)) {
    throw failure("one tuning file cannot name another");
  }
  for (const std::string& path : split(use.value(), ",:")) {
    const std::string contents = read_users_file(path, "tuning file");
    if (contents.empty()) use.job.notes.push_back("the tuning file " + quote(path) + " is empty");
    for_each_line(contents, path,
                  [&](const std::string& line) { read_tuning_line(use, path, line); });
  }
  use.job.in_tuning_file = false;
}

// Before the first program's count, it is among the options of the whole job.
void export_variable(const option_use& use) {
  export_one(use, use.job.programs.empty() && !use.part.ranks, assignment_of(use));
}

void export_list(const option_use& use) {
  for (const std::string& item : split(use.value(), ";")) export_one(use, true, item);
}

void assign_for_job(const option_use& use) { assign(use, true, assignment_of(use)); }

void assign_for_program(const option_use& use) { assign(use, false, assignment_of(use)); }

options parse_environment(const words& environment) {
  options job = read_environment(environment);
  settle(job);
  return job;
}

options parse_options(const words& arguments, const words& environment) {
  // Help must not depend on an environment that would be refused.
  const bool asks_for_text = arguments.size() == 1 && arguments[0].starts_with('-') &&
                             arguments[0].find('=') == std::string::npos;
  options job = read_environment(asks_for_text ? words{} : environment);
  word_span rest = arguments;
  do {
    program_request part = parse_part(job, {}, rest);
    if (wants_only_text(job)) return job;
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
  settle(job);
  return job;
}

std::string variable_for(const options& job, const program_request& part, const std::string& name) {
  std::string value = variable(name.c_str());
  for (const words* assignments : {&job.variables, &part.what.variables}) {
    for (const std::string& each : *assignments) {
      if (each.starts_with(name + '=')) value = each.substr(name.size() + 1);
    }
  }
  return value;
}

std::string read_users_file(const std::string& path, const std::string& kind) {
  if (auto contents = read_file(path)) return std::move(*contents);
  throw failure("cannot read the " + kind + ' ' + quote(path) + ": " + std::strerror(errno));
}

}  // namespace onward::mpiexec
