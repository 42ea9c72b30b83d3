// What a coroutine costs: its frame, and the switch into it and back.

#include <onward/routine.hpp>
#include <onward/task.hpp>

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

task<> empty_task() { co_return; }

task<> call_tasks() {
  for (int i = 0; i < switches; ++i) co_await empty_task();
}

void task_call(benchmark::State& state) {
  for ([[maybe_unused]] const auto iteration : state) run(call_tasks());
  report_each(state, switches);
}
BENCHMARK(task_call);

/// Each message to this rank itself suspends its receiver, which the engine then resumes.
task<> relay(int wait_tag, int wake_tag) {
  const communicator& self = the_job().self();
  for (int i = 0; i < switches / 2; ++i) {
    co_await self.send(const_buffer{}, 0, wake_tag);
    co_await self.receive(mutable_buffer{}, 0, wait_tag);
  }
}

void task_switch(benchmark::State& state) {
  for ([[maybe_unused]] const auto iteration : state) {
    task<> first = relay(0, 1);
    first.start();
    run(relay(1, 0));
    run(first);
  }
  report_each(state, switches);
}
BENCHMARK(task_switch);

}  // namespace
}  // namespace onward::micro
