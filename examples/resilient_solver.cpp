// Solves a linear system by Jacobi's method, and goes on when ranks die. Each rank has the whole
// vector and updates a share of it, so any survivor holds all that is needed to continue.
//
// The ranks that are given as arguments kill themselves on the way:
//
//   mpiexec --enable-recovery -n 6 resilient_solver 0 4

#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <string>
#include <vector>

#include <onward/onward.hpp>

namespace {

constexpr int unknowns = 600;
constexpr int sweeps = 120;

// Row i of the system is 4 x[i] - x[i - 1] - x[i + 1] = b[i], made to have this solution.
double solution(int i) { return i < 0 || i == unknowns ? 0 : std::sin(i); }
double right_side(int i) { return 4 * solution(i) - solution(i - 1) - solution(i + 1); }

struct progress {
  int sweep = 0;
  std::vector<double> x = std::vector<double>(unknowns);
};

/// A sweep that fails leaves `state` as it was.
onward::task<> sweep(const onward::communicator& ranks, progress& state) {
  const auto at = [&](int i) { return i < 0 || i == unknowns ? 0 : state.x[i]; };
  std::vector<double> next(unknowns);
  for (int i = ranks.rank(); i < unknowns; i += ranks.size()) {
    next[i] = (right_side(i) + at(i - 1) + at(i + 1)) / 4;
  }
  co_await onward::allreduce(ranks, next, next, std::plus());
  state = {state.sweep + 1, std::move(next)};
}

/// A collective may fail on some ranks and not on others, so they first settle on rank 0's state.
onward::task<> finish_sweeps(const onward::communicator& ranks, progress& state, int last_sweep) {
  progress first = state;
  co_await onward::broadcast(ranks, first.sweep, 0);
  co_await onward::broadcast(ranks, first.x, 0);
  for (state = std::move(first); state.sweep != sweeps;) {
    if (state.sweep >= last_sweep) std::raise(SIGKILL);
    co_await sweep(ranks, state);
  }
}

onward::task<int> solve(onward::communicator ranks, int last_sweep) {
  progress state;
  for (;;) {
    const auto outcome = co_await onward::as_result(finish_sweeps(ranks, state, last_sweep));
    if (!outcome) onward::revoke(ranks);
    const bool all_well = co_await onward::agree(ranks, static_cast<bool>(outcome));
    if (all_well) break;
    ranks = co_await onward::shrink(ranks);
  }
  double error = 0;
  for (int i = 0; i != unknowns; ++i) error = std::max(error, std::abs(state.x[i] - solution(i)));
  if (ranks.rank() == 0) {
    std::printf("%d ranks finished, with an error of %.0e\n", ranks.size(), error);
  }
  co_return error < 1e-12 ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  const onward::job job;
  int last_sweep = sweeps;
  for (int i = 1; i != argc; ++i) {
    if (argv[i] == std::to_string(job.world().rank())) last_sweep = i * sweeps / argc;
  }
  return onward::run(solve(job.world(), last_sweep));
}
