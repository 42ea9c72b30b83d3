#include <onward/asio.hpp>

#include <asio/bind_cancellation_slot.hpp>
#include <asio/cancellation_signal.hpp>
#include <asio/co_spawn.hpp>
#include <asio/io_context.hpp>
#include <asio/steady_timer.hpp>
#include <asio/use_awaitable.hpp>
#include <asio/use_future.hpp>
#include <thread>

#include "ranks.hpp"

namespace {

class in_asio : public testing::Test {
 protected:
  ring r = new_ring();
  asio::io_context io;
  onward::asio_driver driver{io.get_executor()};
};

asio::awaitable<int> sum_of_ranks(onward::asio_driver& driver, onward::communicator comm) {
  co_return co_await driver.async(onward::allreduce(comm, comm.rank(), std::plus()),
                                  asio::use_awaitable);
}

TEST_F(in_asio, every_kind_of_token_works) {
  int got = -1;
  onward::status seen;
  driver.async(r.comm.receive(got), [&](std::error_code, onward::status given) { seen = given; });
  std::future<void> sent = driver.async(r.comm.send(r.rank, r.next, 4), asio::use_future);
  std::future<int> sum = asio::co_spawn(io, sum_of_ranks(driver, r.comm), asio::use_future);
  io.run();
  EXPECT_EQ(got, r.previous);
  EXPECT_EQ(seen.tag, 4);
  EXPECT_NO_THROW(sent.get());
  EXPECT_EQ(sum.get(), r.comm.size() * (r.comm.size() - 1) / 2);
}

TEST_F(in_asio, a_signal_cancels_and_an_idle_loop_sleeps) {
  int never = 0;
  std::error_code outcome;
  asio::cancellation_signal signal;
  const auto note = [&](std::error_code code, onward::status) { outcome = code; };
  driver.async(r.comm.receive(never), asio::bind_cancellation_slot(signal.slot(), note));
  asio::steady_timer timer(io, 300ms);
  timer.async_wait([&](std::error_code) { signal.emit(asio::cancellation_type::total); });
  const std::size_t handlers = io.run();
  EXPECT_EQ(outcome, onward::errc::cancelled);
  EXPECT_LT(handlers, 1000U);  // Spinning would take tens of thousands.
}

TEST_F(in_asio, what_arrives_during_a_long_handler_is_not_missed) {
  int got = -1;
  bool received = false;
  driver.async(r.comm.receive(got),
               [&](std::error_code code, onward::status) { received = !code; });
  asio::steady_timer timer(io, 20ms + 20ms * r.rank);
  timer.async_wait([&](std::error_code) {
    onward::run(r.comm.send(r.rank, r.next));
    std::this_thread::sleep_for(50ms);
  });
  io.run();
  EXPECT_TRUE(received);
  EXPECT_EQ(got, r.previous);
}

TEST_F(in_asio, a_driver_that_goes_takes_its_operations_along) {
  int got = 0;
  bool called = false;
  {
    onward::asio_driver brief(io.get_executor());
    brief.async(r.comm.receive(got), [&](std::error_code, onward::status) { called = true; });
    io.run_for(10ms);
  }
  io.run();
  EXPECT_FALSE(called);
  onward::run(r.comm.send(6, r.rank));
  onward::run(r.comm.receive(got));
  EXPECT_EQ(got, 6);
}

}  // namespace
