// The supervisor's record of one job: how far each rank has come, and what its exit means.
#pragma once

#include <optional>

#include "messages.hpp"

namespace onward::mpiexec {

struct rank_record {
  int program = 0;
  int host = 0;  // Its number in the pool.
  int planned_host = 0;
  rank_stage stage = rank_stage::outside;
  bool past_start_up = false;
  bool aborted = false;
  bool exited = false;
  bool dead = false;  // The job goes on without it.
};

/// What went wrong with a rank.
struct verdict {
  int status;
  std::string what;  // Follows the rank's name.
  bool by_signal = false;
};

/// Nothing for a clean exit.
std::optional<verdict> judge_exit(const rank_record& rank, const reports::exit& exit);

class job_record {
 public:
  /// `host_numbers` are those of the plan's hosts.
  job_record(const job_plan& plan, const std::vector<int>& host_numbers);

  [[nodiscard]] const std::vector<program>& programs() const { return programs_; }
  [[nodiscard]] const std::vector<rank_record>& ranks() const { return ranks_; }
  /// As the list of hosts spells it.
  [[nodiscard]] const std::string& host_name(const rank_record& rank) const {
    return host_names_[rank.planned_host];
  }
  /// Each host's number, and its ranks.
  [[nodiscard]] const std::map<int, std::vector<orders::local_rank>>& hosts() const {
    return hosts_;
  }

  void advance(const reports::progress& news);
  void mark_aborted(int rank) { ranks_.at(rank).aborted = true; }
  void mark_exited(int rank);
  void mark_dead(int rank);
  [[nodiscard]] bool is_over() const { return running_ == 0; }

  /// If all the living are in a barrier, ends it, and returns the values that they put before.
  std::optional<std::string> complete_barrier();
  /// A rank that has exited, while others wait for it in a barrier.
  [[nodiscard]] std::optional<int> absentee() const {
    return in_barrier_ > 0 ? first_to_exit_ : std::nullopt;
  }

 private:
  void set_stage(rank_record& rank, rank_stage stage);

  std::vector<program> programs_;
  words host_names_;
  std::vector<rank_record> ranks_;
  std::map<int, std::vector<orders::local_rank>> hosts_;
  std::size_t running_;
  std::size_t living_;
  std::size_t in_barrier_ = 0;
  std::optional<int> first_to_exit_;
  std::string values_;
};

}  // namespace onward::mpiexec
