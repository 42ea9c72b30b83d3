// Rank 0 is a TCP server that has the other ranks reverse each line it is sent. One thread runs the
// sockets and Onward, and also a few clients that check the answers.

#include <onward/asio.hpp>

#include <algorithm>
#include <asio/co_spawn.hpp>
#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/read_until.hpp>
#include <asio/use_awaitable.hpp>
#include <asio/write.hpp>
#include <cstdio>
#include <string>

#include <onward/onward.hpp>

namespace {

using asio::use_awaitable;
using asio::ip::tcp;

constexpr int clients = 12;
constexpr int stop_tag = 0;  // Every other tag is the number of a connection.

onward::task<> reverse_lines(onward::communicator world) {
  for (std::string line;;) {
    const onward::status call = co_await world.receive(onward::resized(line), 0);
    if (call.tag == stop_tag) co_return;
    std::reverse(line.begin(), line.end() - 1);
    co_await world.send(line, 0, call.tag);
  }
}

asio::awaitable<void> serve(tcp::socket socket, int number, onward::asio_driver& driver,
                            onward::communicator world) {
  const int worker = 1 + number % (world.size() - 1);
  std::string line;
  line.resize(
      co_await asio::async_read_until(socket, asio::dynamic_buffer(line), '\n', use_awaitable));
  co_await driver.async(world.send(line, worker, number), use_awaitable);
  co_await driver.async(world.receive(line, worker, number), use_awaitable);
  co_await asio::async_write(socket, asio::buffer(line), use_awaitable);
}

void rethrow(const std::exception_ptr& failure) {
  if (failure) std::rethrow_exception(failure);
}

asio::awaitable<void> listen(tcp::acceptor& acceptor, onward::asio_driver& driver,
                             onward::communicator world) {
  for (int number = 1; number <= clients; ++number) {
    tcp::socket socket = co_await acceptor.async_accept(use_awaitable);
    asio::co_spawn(acceptor.get_executor(), serve(std::move(socket), number, driver, world),
                   rethrow);
  }
}

asio::awaitable<void> ask(tcp::endpoint server, char letter, int& right) {
  tcp::socket socket(co_await asio::this_coro::executor);
  co_await socket.async_connect(server, use_awaitable);
  const std::string question = std::string("onward ") + letter + '\n';
  co_await asio::async_write(socket, asio::buffer(question), use_awaitable);
  std::string answer;
  co_await asio::async_read_until(socket, asio::dynamic_buffer(answer), '\n', use_awaitable);
  right += answer == letter + std::string(" drawno\n") ? 1 : 0;
}

bool run_gateway(const onward::communicator& world) {
  asio::io_context io;
  onward::asio_driver driver(io.get_executor());
  tcp::acceptor acceptor(io, {asio::ip::address_v4::loopback(), 0});
  int right = 0;
  asio::co_spawn(io, listen(acceptor, driver, world), rethrow);
  for (char letter = 'a'; letter < 'a' + clients; ++letter) {
    asio::co_spawn(io, ask(acceptor.local_endpoint(), letter, right), rethrow);
  }
  io.run();

  for (int worker = 1; worker < world.size(); ++worker) {
    onward::run(world.send(std::string(), worker, stop_tag));
  }
  std::printf("%d of %d clients got the right answer\n", right, clients);
  return right == clients;
}

}  // namespace

int main() {
  const onward::job job;
  if (job.world().size() == 1) {
    std::fputs("asio_gateway needs workers: start it with mpiexec -n 4\n", stderr);
    return 2;
  }
  if (job.world().rank() == 0) return run_gateway(job.world()) ? 0 : 1;
  onward::run(reverse_lines(job.world()));
}
