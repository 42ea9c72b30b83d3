// What the rows of the table of options have at hand.
#include <cerrno>
#include <cstring>

#include "failure.hpp"
#include "option_table.hpp"
#include "system.hpp"

namespace onward::mpiexec {

option_use option_use::with_value(const std::string& other) const {
  return {job, part, shape, name, spelling, {other}};
}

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

void option_use::ignore(std::string_view reason) const {
  const bool has_dash = spelling.starts_with('-');
  const bool names_file = job.in_tuning_file && !has_dash;
  const std::string shown =
      values.empty() || names_file ? "" : (has_dash ? " " : "=") + join(values, " ");
  const std::string note = "ignoring " + spelling + shown + std::string(reason);
  if (std::ranges::count(job.notes, note) == 0) job.notes.push_back(note);
}

bool option_use::yields_to(const std::string& setting, const std::string& wanted) const {
  const std::string own = assigned_value(job.environment, setting).value_or("");
  if (own.empty() || job.reading == source::command_line) return false;
  if (own != wanted) ignore(", as " + setting + " is set");
  return true;
}

void option_use::set(const std::string& setting, const std::string& to) const {
  if (!yields_to(setting, to)) job.variables.push_back(setting + '=' + to);
}

std::optional<std::string> assigned_value(const words& assignments, const std::string& name) {
  std::optional<std::string> value;
  for (const std::string& each : assignments) {
    if (each.starts_with(name + '=')) value = each.substr(name.size() + 1);
  }
  return value;
}

std::string variable_for(const options& job, const program_request& part, const std::string& name) {
  for (const words* assignments : {&part.what.variables, &job.variables, &job.environment}) {
    if (auto value = assigned_value(*assignments, name)) return std::move(*value);
  }
  return "";
}

std::string read_users_file(const std::string& path, const std::string& kind) {
  if (auto contents = read_file(path)) return std::move(*contents);
  throw failure("cannot read the " + kind + ' ' + quote(path) + ": " + std::strerror(errno));
}

const std::string& contents_of(options& job, const std::string& path, const char* kind) {
  std::map<std::string, std::string>& files = job.known.files;
  if (!files.contains(path)) files.emplace(path, read_users_file(path, kind));
  return files.at(path);
}

}  // namespace onward::mpiexec
