#pragma once

// A whole job's profile. Times are in seconds, summed over ranks where there are several.

#include <map>
#include <string>
#include <vector>

#include "profile/record.hpp"

namespace onward::detail::profile {

struct rank_summary {
  std::string host;
  double elapsed = 0;
  double in_mpi = 0;
  double waiting = 0;  // The part of `in_mpi` that went on waiting for late ranks.
  double caused = 0;   // How long others waited for it.
  std::map<int, traffic> sent_to;

  [[nodiscard]] double outside() const noexcept { return elapsed - in_mpi; }
};

/// One call at one place in the source, on all ranks.
struct site_summary {
  std::string call;
  source_frame place;
  std::vector<int> ranks;
  std::uint64_t calls = 0;
  double time = 0;
  double waiting = 0;
  std::map<int, double> waiting_for;
  traffic sent;
  bool to_one_rank = false;
  bool collective = false;
  /// How long others waited for ranks that were busy here.
  double holding_up = 0;

  [[nodiscard]] double transfer() const noexcept { return time - waiting; }
  /// "ring.c:12 in exchange"; empty if it is not known.
  [[nodiscard]] std::string where() const {
    return place.line != 0 || !place.module.empty() ? place.text() : "";
  }
};

/// Work between two calls, for which other ranks waited. Sites are indices; -1 is none.
struct stretch {
  int after = -1;
  int before = -1;
  double cost = 0;
  std::map<int, double> late_ranks;
  std::map<int, double> waiting_sites;
  /// The share of the other ranks that worked at the same time, on average.
  double company = 0;
};

struct finding {
  std::string kind;
  double cost = 0;
  int site = -1;
  std::vector<int> ranks;
  std::string text;
  std::string advice;
};

struct summary {
  std::string program;
  int size = 0;
  /// Why the job did not come to its end; empty if it did.
  std::string cut_short;
  bool crowded = false;
  double elapsed = 0;
  double total = 0;
  double in_mpi = 0;
  double waiting = 0;
  /// The mean time outside MPI, over the longest.
  double balance = 1;
  double sample_interval = 0;

  std::map<int, rank_summary> ranks;  // Those that were heard from.
  std::vector<site_summary> sites;    // The costliest first.
  std::vector<stretch> stretches;
  std::map<unsigned, traffic> by_size;
  std::vector<finding> findings;  // The costliest first.
};

/// `records` is not empty.
summary summarise(std::map<int, rank_record> records, int job_size, std::string cut_short);

/// What is worth a try, by what the rest of `job` says.
std::vector<finding> findings_of(const summary& job);

}  // namespace onward::detail::profile
