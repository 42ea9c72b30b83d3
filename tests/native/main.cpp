#include "ranks.hpp"

namespace {
onward::job* running_job = nullptr;
}

onward::job& this_job() { return *running_job; }

ring new_ring() {
  const onward::communicator comm = onward::run(onward::duplicate(running_job->world()));
  return {comm, comm.rank(), (comm.rank() + 1) % comm.size(),
          (comm.rank() + comm.size() - 1) % comm.size()};
}

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  onward::job job;
  // As the worker that a test spawns.
  if (job.parent())
    return onward::run(onward::allreduce(job.parent(), 10, std::plus())) > 0 ? 0 : 1;
  running_job = &job;
  return RUN_ALL_TESTS();
}
