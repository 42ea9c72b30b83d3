// Every rank serves a share of a table, and at the same time has a thousand calls in flight to the
// others. A call's tag pairs it with its reply.

#include <cstdio>
#include <map>
#include <string>

#include <onward/onward.hpp>

namespace {

constexpr int calls = 1000;

struct service {
  onward::communicator requests;
  onward::communicator replies;

  [[nodiscard]] int owner_of(int key) const { return key % requests.size(); }
};

std::string value_of(int key) { return std::string(key % 50, '*') + std::to_string(key); }

onward::task<> serve(service link) {
  std::map<int, std::string> table;
  for (int key = link.requests.rank(); key < calls; key += link.requests.size()) {
    table[key] = value_of(key);
  }
  for (;;) {
    int key = 0;
    const onward::status call = co_await link.requests.receive(key);
    co_await link.replies.send(table.at(key), call.source, call.tag);
  }
}

onward::task<std::string> look_up(service link, int key, int call) {
  std::string value;
  co_await onward::when_all(link.requests.send(key, link.owner_of(key), call),
                            link.replies.receive(onward::resized(value), link.owner_of(key), call));
  co_return value;
}

onward::task<int> count_wrong_answers(onward::communicator world) {
  service link;
  link.requests = co_await onward::duplicate(world);
  link.replies = co_await onward::duplicate(world);
  onward::scope server;
  server.spawn(serve(link));

  std::vector<onward::task<std::string>> lookups;
  lookups.reserve(calls);
  for (int key = 0; key < calls; ++key) lookups.push_back(look_up(link, key, key));
  const std::vector<std::string> values = co_await onward::when_all(lookups);
  int wrong = 0;
  for (int key = 0; key < calls; ++key) wrong += values[key] == value_of(key) ? 0 : 1;

  // Once every rank has its answers, nobody will call again.
  wrong = co_await onward::allreduce(world, wrong, std::plus());
  server.cancel();
  co_await server.join();
  co_return wrong;
}

}  // namespace

int main() {
  const onward::job job;
  const int wrong = onward::run(count_wrong_answers(job.world()));
  if (job.world().rank() == 0) {
    std::printf("%d calls, %d wrong\n", calls * job.world().size(), wrong);
  }
  return wrong == 0 ? 0 : 1;
}
