// Failures that need no death, in the native API.

#include <algorithm>
#include <stdexcept>

#include <onward/onward.hpp>

namespace {

void require(bool holds, const char* what) {
  if (!holds) throw std::logic_error(what);
}

std::uint64_t counted(std::string_view name) {
  const auto all = onward::counters();
  return std::ranges::find(all, name, &onward::counter_value::name)->value;
}

onward::task<> a_reduction_throws_on_one_rank(onward::communicator world) {
  const auto add = [rank = world.rank()](long a, long b) {
    return rank == 2 ? throw std::overflow_error("too large") : a + b;
  };
  const long own = 1000 + world.rank();
  const auto sum = co_await onward::as_result(onward::allreduce(world, own, add));
  require(!sum || *sum == 4006, "a sum is right, or it is an error");
  require(!sum || world.rank() % 2 != 0, "those that depend on rank 2 get an error");
  require(co_await onward::allreduce(world, own, std::plus()) == 4006, "the next one works");
}

onward::task<> a_revocation_and_what_follows(onward::communicator world) {
  const onward::communicator copy = co_await onward::duplicate(world);
  if (world.rank() == 3) onward::revoke(copy);
  int value = 0;
  const auto waited = co_await onward::as_result(copy.receive(value));
  require(waited.code() == onward::errc::revoked && onward::is_revoked(copy), "it ends a wait");
  require(!co_await onward::agree(copy, world.rank() != 1), "one vote against decides");
  require(co_await onward::agree(copy, true), "all for");
  const onward::communicator again = co_await onward::shrink(copy);
  require(co_await onward::allreduce(again, 1, std::plus()) == 4, "the new one works");
}

void counters_show_the_path(const onward::communicator& world) {
  std::vector<double> large(8192);
  const auto user_sum = [](double a, double b) { return a + b; };
  const std::uint64_t before = counted("reductions_by_halving");
  onward::run(onward::allreduce(world, large[0], large[0], user_sum));
  require(counted("reductions_by_halving") == before, "a small one goes whole");
  onward::run(onward::allreduce(world, large, large, user_sum));
  require(counted("reductions_by_halving") == before + 1, "a large one is halved");
}

}  // namespace

int main() {
  onward::job job;
  try {
    onward::run(a_reduction_throws_on_one_rank(job.world()));
    onward::run(a_revocation_and_what_follows(job.world()));
    counters_show_the_path(job.world());
  } catch (const std::exception& failure) {
    job.abort(1, failure.what());
  }
}
