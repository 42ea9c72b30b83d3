#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace onward::bench {

/// One thing to measure.
struct point {
  std::string name;
  std::string transport;
  int ranks = 2;
  std::uint64_t size = 0;

  // NOLINTNEXTLINE(modernize-use-nullptr): Clang 14 misreads the 0 in the generated comparison.
  auto operator<=>(const point&) const = default;
};

enum class size_kind : std::uint8_t { none, bytes, doubles, count };

enum class schedule : std::uint8_t {
  sampled,    ///< Many samples in every round, in one job with the other cases.
  once,       ///< It takes seconds, so only the first round has it.
  fresh_job,  ///< One sample in every round, in a job of its own.
  whole_job,  ///< The sample is the time that an empty job takes.
};

struct case_info {
  std::string_view name;
  std::string_view unit;  ///< In every unit, less is better.
  size_kind sized;
  std::string_view default_sizes;
  schedule when;
  std::string_view meaning;
  bool mpi_only = false;  ///< It has no twin on the C++ interface.
};

/// Null for a name that this version does not know, as a result file may hold.
const case_info* find_case(std::string_view name);

/// What the command line asks for. An empty member leaves the choice to the suite.
struct selection {
  std::vector<std::string> cases;  ///< Names of suites, or NAME[:SIZES].
  std::vector<std::string> transports;
  std::vector<int> ranks;
};

/// Throws std::runtime_error for a wrong name or size.
std::vector<point> plan(const selection& wanted, const std::vector<std::string>& usual_transports);

/// The cases and suites, for --list.
std::string describe_catalog();

/// "64 KiB", "4096" or nothing, as fits the case.
std::string size_label(const point& p);

}  // namespace onward::bench
