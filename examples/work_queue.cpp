// Rank 0 hands out work. A piece that is not answered by its deadline goes to another worker.

#include <chrono>
#include <cstdio>
#include <deque>
#include <map>
#include <thread>

#include <onward/onward.hpp>

namespace {

using namespace std::chrono_literals;

constexpr int pieces = 40;
constexpr int no_more = -1;

long solve(int piece) { return long{piece} * piece; }

onward::task<> work(onward::communicator world) {
  for (bool first = true;; first = false) {
    int piece = no_more;
    co_await world.receive(piece, 0);
    if (piece == no_more) co_return;
    if (first && world.rank() == 1) std::this_thread::sleep_for(300ms);  // A straggler.
    co_await world.send(solve(piece), 0);
  }
}

struct board {
  std::deque<int> waiting;
  std::map<int, long> answers;
  int missed = 0;
};

onward::task<> supervise(onward::communicator world, int worker, board& all) {
  while (all.answers.size() < pieces) {
    if (all.waiting.empty()) {
      co_await onward::sleep_for(5ms);  // Another worker may yet miss its deadline.
      continue;
    }
    const int piece = all.waiting.front();
    all.waiting.pop_front();
    co_await world.send(piece, worker);

    long answer = 0;
    const auto reply =
        co_await onward::as_result(onward::with_timeout(world.receive(answer, worker), 100ms));
    if (!reply) {
      if (reply.code() != onward::errc::timed_out) throw onward::error(reply.error());
      ++all.missed;
      all.waiting.push_back(piece);
      co_await world.receive(answer, worker);  // The late answer is not lost.
    }
    all.answers[piece] = answer;
  }
  co_await world.send(no_more, worker);
}

onward::task<bool> manage(onward::communicator world) {
  board all;
  for (int piece = 0; piece < pieces; ++piece) all.waiting.push_back(piece);
  onward::scope supervisors;
  for (int worker = 1; worker < world.size(); ++worker) {
    supervisors.spawn(supervise(world, worker, all));
  }
  co_await supervisors.join();

  int right = 0;
  for (const auto& [piece, answer] : all.answers) right += answer == solve(piece) ? 1 : 0;
  std::printf("%d of %d answers right, deadlines missed: %d\n", right, pieces, all.missed);
  co_return right == pieces;
}

}  // namespace

int main() {
  const onward::job job;
  if (job.world().size() == 1) {
    std::fputs("work_queue needs workers: start it with mpiexec -n 4\n", stderr);
    return 2;
  }
  if (job.world().rank() == 0) return onward::run(manage(job.world())) ? 0 : 1;
  onward::run(work(job.world()));
}
