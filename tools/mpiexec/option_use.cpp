// What the rows of the table of options have at hand.
#include <cerrno>
#include <cstring>

#include "failure.hpp"
#include "option_table.hpp"
#include "system.hpp"

namespace onward::mpiexec {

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
  const std::string shown =
      values.empty() ? "" : (spelling.starts_with('-') ? " " : "=") + join(values, " ");
  const std::string note = "ignoring " + spelling + shown + std::string(reason);
  if (std::ranges::count(job.notes, note) == 0) job.notes.push_back(note);
}

void option_use::set(const std::string& setting, const std::string& to) const {
  job.variables.push_back(setting + '=' + to);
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

const std::string& contents_of(options& job, const std::string& path, const char* kind) {
  std::map<std::string, std::string>& files = job.known.files;
  if (!files.contains(path)) files.emplace(path, read_users_file(path, kind));
  return files.at(path);
}

}  // namespace onward::mpiexec
