#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "catalog.hpp"

namespace onward::bench {

enum class role : std::uint8_t {
  subject,  ///< Onward through MPI, which the ratios are about.
  native,   ///< Onward through its C++ interface.
  peer,
  floor,  ///< The machine without a library.
};

struct library_info {
  std::string name;
  bench::role role = role::peer;
  std::string version;
};

enum class outcome : std::uint8_t { measured, failed, hung, wrong_data, unsupported };

struct sample {
  int round = 0;
  double value = 0;
  /// The microseconds that a cache line took to cross between the two ranks, or 0 if unknown.
  double line_before = 0;
  double line_after = 0;
};

struct measurement {
  std::string library;
  point where;
  std::string unit;
  bench::outcome outcome = outcome::measured;
  std::string detail = {};  ///< Why it was not measured.
  std::vector<sample> samples = {};
};

/// Everything that one run found. It holds raw samples, and all else is computed from them.
struct results {
  std::vector<std::pair<std::string, std::string>> machine;
  /// The time for a cache line, in microseconds, that divides near cores from far ones.
  double far_above = 0;
  std::vector<library_info> libraries;
  std::vector<measurement> measurements;
};

const char* to_text(role value);
const char* to_text(outcome value);

std::string to_json(const results& run);
/// Throws std::runtime_error, naming the file and the fault, if it is damaged or too new.
results load_results(const std::string& path);

}  // namespace onward::bench
