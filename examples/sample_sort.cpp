// Sorts numbers that are spread over the ranks, so that each rank ends up with one stretch of them.

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <numeric>
#include <random>
#include <span>
#include <vector>

#include <onward/onward.hpp>

namespace {

using keys = std::vector<std::uint64_t>;

onward::task<keys> sample_sort(onward::communicator world, keys mine) {
  const auto ranks = static_cast<std::size_t>(world.size());
  std::ranges::sort(mine);

  // Evenly spaced samples from everybody decide where the stretches end.
  keys samples(ranks);
  keys all_samples(ranks * ranks);
  for (std::size_t i = 0; i < ranks; ++i) samples[i] = mine[i * mine.size() / ranks];
  co_await onward::allgather(world, samples, all_samples);
  std::ranges::sort(all_samples);

  std::vector<std::span<const std::uint64_t>> outgoing;
  std::vector<std::size_t> counts;
  for (auto first = mine.begin(); outgoing.size() < ranks;) {
    const std::size_t limit = (outgoing.size() + 1) * ranks;
    const auto last = limit < all_samples.size()
                          ? std::lower_bound(first, mine.end(), all_samples[limit])
                          : mine.end();
    counts.push_back(outgoing.emplace_back(first, last).size());
    first = last;
  }
  co_await onward::alltoall(world, counts, counts);

  std::vector<keys> incoming(counts.begin(), counts.end());
  co_await onward::alltoall(world, outgoing, incoming);
  keys sorted;
  for (const keys& run : incoming) {
    const auto middle = sorted.insert(sorted.end(), run.begin(), run.end());
    std::inplace_merge(sorted.begin(), middle, sorted.end());
  }
  co_return sorted;
}

/// What is known of a sequence. Those of two neighbours combine into that of both.
struct summary {
  std::uint64_t first, last, sum;
  bool ascending;

  static summary of(const keys& all) {
    return {all.front(), all.back(), std::reduce(all.begin(), all.end()),
            std::ranges::is_sorted(all)};
  }
};

onward::task<bool> sort_and_check(onward::communicator world) {
  keys mine(100'000);
  std::ranges::generate(mine, std::mt19937_64(world.rank()));
  const summary before = summary::of(mine);
  const keys sorted = co_await sample_sort(world, std::move(mine));
  const summary after = summary::of(sorted);

  const auto join = [](summary a, summary b) {
    return summary{a.first, b.last, a.sum + b.sum, a.ascending && b.ascending && a.last <= b.first};
  };
  const auto [input, output] = co_await onward::when_all(onward::allreduce(world, before, join),
                                                         onward::allreduce(world, after, join));
  const bool good = output.ascending && output.sum == input.sum;
  co_return good;
}

}  // namespace

int main() {
  const onward::job job;
  const bool good = onward::run(sort_and_check(job.world()));
  if (job.world().rank() == 0) std::puts(good ? "sorted, and nothing lost" : "wrong");
  return good ? 0 : 1;
}
