#include "job.hpp"

#include <sys/wait.h>

#include "failure.hpp"
#include "signal_queue.hpp"

namespace onward::mpiexec {

std::optional<verdict> judge_exit(const rank_record& rank, const reports::exit& exit) {
  if (WIFSIGNALED(exit.wait_status)) {
    const int number = WTERMSIG(exit.wait_status);
    return verdict{128 + number, "was killed by " + describe_signal(number), true};
  }
  const int code = WEXITSTATUS(exit.wait_status);
  const bool left_early = is_in_mpi(rank.stage);
  if (code == 0 && !left_early) return std::nullopt;
  return verdict{
      std::max(code, exit_status::failed),
      "exited with status " + std::to_string(code) +
          (exit.hint.empty() && left_early ? " without calling MPI_Finalize" : exit.hint)};
}

job_record::job_record(const job_plan& plan, const std::vector<int>& host_numbers)
    : programs_(plan.programs),
      host_names_(plan.hosts),
      running_(plan.seats.size()),
      living_(running_) {
  for (const seat& each : plan.seats) {
    const int host = host_numbers[each.host];
    hosts_[host].push_back({static_cast<int>(ranks_.size()), each.program, each.cpus});
    ranks_.push_back({each.program, host, each.host});
  }
}

void job_record::set_stage(rank_record& rank, rank_stage stage) {
  if (rank.stage == rank_stage::in_barrier) --in_barrier_;
  rank.stage = stage;
  if (rank.stage == rank_stage::in_barrier) ++in_barrier_;
}

void job_record::advance(const reports::progress& news) {
  values_ += news.values;
  rank_record& rank = ranks_.at(news.from.rank);
  if (rank.dead) return;
  set_stage(rank, news.stage);
  rank.past_start_up = news.past_start_up;
}

void job_record::mark_exited(int rank) {
  if (std::exchange(ranks_.at(rank).exited, true)) return;
  if (ranks_[rank].dead) return;
  --running_;
  if (!first_to_exit_) first_to_exit_ = rank;
}

void job_record::mark_dead(int rank) {
  ranks_.at(rank).dead = true;
  set_stage(ranks_[rank], rank_stage::outside);
  --living_;
  --running_;
}

std::optional<std::string> job_record::complete_barrier() {
  if (in_barrier_ == 0 || in_barrier_ < living_) return std::nullopt;
  for (rank_record& rank : ranks_) {
    if (!rank.dead) set_stage(rank, rank_stage::initialised);
  }
  return std::exchange(values_, {});
}

}  // namespace onward::mpiexec
