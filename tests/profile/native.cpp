// A native program whose rank 1 is late.

#include <chrono>
#include <thread>

#include <onward/onward.hpp>

namespace {

onward::task<> exchange(onward::communicator world) {
  int value = 0;
  if (world.rank() == 0) co_await world.receive(value, 1);  // [native]
  if (world.rank() == 1) {
    std::this_thread::sleep_for(std::chrono::milliseconds(400));
    co_await world.send(value, 0);
  }
}

}  // namespace

int main() {
  const onward::job self;
  onward::run(exchange(self.world()));
}
