#pragma once

#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

namespace onward::tool {

struct finding {
  enum class severity : std::uint8_t {
    fact,
    warning,  ///< Jobs run, but more slowly or with less help.
    problem,  ///< Jobs fail.
  };

  severity level;
  std::string topic;
  std::string text;  // With its cure, unless it is a fact.

  static auto fields(auto& f) { return std::tie(f.level, f.topic, f.text); }
};

struct host_report {
  std::vector<finding> findings;
  bool has_rdma = false;
  bool has_libfabric = false;
};

/// What this host offers a job. It tries each feature, and does not go by version numbers.
host_report examine_host();

/// The mpiexec that was installed with this program.
std::string own_mpiexec();

}  // namespace onward::tool
