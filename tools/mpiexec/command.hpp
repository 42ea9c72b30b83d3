// Turns a program of the plan into what this host must execute.
#pragma once

#include <map>
#include <string>

#include "plan.hpp"

namespace onward::mpiexec {

/// The prefix of the Onward that this mpiexec belongs to.
std::string own_prefix();

bool holds_onward(const std::string& prefix);

/// What to add to the report of a rank whose last words came from the loader, if redirecting its
/// MPI library is the cause. Otherwise empty.
std::string explain_loader_error(const std::string& last_words);

struct rank_identity {
  int rank;
  int size;
  int local_rank;
  int local_size;
};

class rank_command {
 public:
  /// Throws if the directory or the program is missing on this host.
  rank_command(const program& what, const run_settings& settings);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] words environment(const rank_identity& who, int pmi_fd,
                                  const std::string& door) const;

 private:
  void prepend(const std::string& name, const std::string& item);
  void redirect_mpi_libraries(const std::string& prefix);

  std::map<std::string, std::string> variables_;
  std::string path_;
};

}  // namespace onward::mpiexec
