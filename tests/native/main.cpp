#include "ranks.hpp"

namespace {
const onward::job* running_job = nullptr;
}

ring new_ring() {
  const onward::communicator comm = onward::run(onward::duplicate(running_job->world()));
  return {comm, comm.rank(), (comm.rank() + 1) % comm.size(),
          (comm.rank() + comm.size() - 1) % comm.size()};
}

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  const onward::job job;
  running_job = &job;
  return RUN_ALL_TESTS();
}
