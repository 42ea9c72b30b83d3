// The same through the C++ interface: `native_scenarios NAME`.

#include <chrono>
#include <string_view>

#include <onward/onward.hpp>

namespace {

using namespace onward;

task<> receive_one(communicator world, int from) {
  int value = 0;
  co_await world.receive(mutable_buffer{&value, sizeof value}, from, 4);  // [receive]
}

task<> send_after_a_nap(communicator world, int to) {
  co_await sleep_for(std::chrono::milliseconds(600));
  const int value = 1;
  co_await world.send(const_buffer{&value, sizeof value}, to, 4);
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view name = argc == 2 ? argv[1] : "";
  const job self;
  const communicator& world = self.world();
  const int other = 1 - world.rank();
  if (name == "tasks") {
    run(receive_one(world, other));
  } else if (name == "timer") {
    // Each rank waits for the other, and nobody waits for the task that ends it.
    task<> late = send_after_a_nap(world, other);
    late.start();
    run(receive_one(world, other));
    run(late);
  } else {
    return 2;
  }
}
