// Heat spreads around a ring that is cut into one piece for each rank. The cells at the cuts travel
// while the inner ones are computed.

#include <cmath>
#include <cstdio>
#include <numbers>
#include <vector>

#include <onward/onward.hpp>

namespace {

constexpr int cells = 1000;  // For each rank, with one borrowed from each neighbour beside them.
constexpr int steps = 500;

void diffuse(const std::vector<double>& now, std::vector<double>& next, int first, int last) {
  for (int i = first; i <= last; ++i) next[i] = (now[i - 1] + 2 * now[i] + now[i + 1]) / 4;
}

onward::task<double> simulate(onward::communicator world) {
  const int left = (world.rank() + world.size() - 1) % world.size();
  const int right = (world.rank() + 1) % world.size();
  enum { leftward, rightward };

  // A sine wave keeps its shape, and fades by a known factor in each step.
  const double angle = 2 * std::numbers::pi * 20 / (cells * world.size());
  const auto wave = [&](int i) { return std::sin(angle * (world.rank() * cells + i)); };
  std::vector<double> now(cells + 2);
  std::vector<double> next(cells + 2);
  for (int i = 1; i <= cells; ++i) now[i] = wave(i);

  for (int step = 0; step < steps; ++step) {
    auto halo = onward::when_all(
        world.receive(now.front(), left, rightward), world.receive(now.back(), right, leftward),
        world.send(now[1], left, leftward), world.send(now[cells], right, rightward));
    halo.start();
    diffuse(now, next, 2, cells - 1);
    co_await halo;
    diffuse(now, next, 1, 1);
    diffuse(now, next, cells, cells);
    now.swap(next);
  }

  const double fade = std::pow((1 + std::cos(angle)) / 2, steps);
  double worst = 0;
  for (int i = 1; i <= cells; ++i) worst = std::max(worst, std::abs(now[i] - fade * wave(i)));
  co_return co_await onward::allreduce(world, worst, std::ranges::max);
}

}  // namespace

int main() {
  const onward::job job;
  const double error = onward::run(simulate(job.world()));
  if (job.world().rank() == 0) std::printf("%d steps, largest error %.1e\n", steps, error);
  return error < 1e-12 ? 0 : 1;
}
