// What a coroutine costs: its frame, and the switch into it and back.

#include <onward/routine.hpp>

#include "micro.hpp"

namespace onward::micro {
namespace {

constexpr int switches = 1000;

routine empty_routine(const communicator& /*comm*/) { co_return; }

routine call_routines(const communicator& comm) {
  for (int i = 0; i < switches; ++i) co_await empty_routine(comm);
}

void routine_call(benchmark::State& state) {
  for ([[maybe_unused]] const auto iteration : state) call_routines(the_job().self()).wait();
  report_each(state, switches);
}
BENCHMARK(routine_call);

}  // namespace
}  // namespace onward::micro
