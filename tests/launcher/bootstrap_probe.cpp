// A rank that uses the launcher and nothing else.
//
//   bootstrap_probe                  exchanges values with every rank, and checks them
//   bootstrap_probe RANK ACTION      as that, but RANK then does ACTION while the others wait:
//                                    abort=STATUS, exit=STATUS, raise=SIGNAL, late=STATUS, or wait
#include <poll.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>

#include "process/launcher.hpp"

namespace {

using onward::detail::launcher;

// Every byte value, and longer than any launcher's line.
std::string value_of(int rank, int round) {
  std::string value(round == 0 ? 3000 + rank : 0, '\0');
  for (std::size_t i = 0; i < value.size(); ++i) value[i] = static_cast<char>(i * 7 + rank);
  return value;
}

void wait_readable(int fd) {
  pollfd query{fd, POLLIN, 0};
  ::poll(&query, 1, -1);
}

void check_value(launcher& job, int peer, int round) {
  if (job.get(peer, "round " + std::to_string(round)) != value_of(peer, round)) {
    throw std::runtime_error("rank " + std::to_string(peer) + "'s value arrived changed");
  }
}

void exchange(launcher& job) {
  for (int round = 0; round < 2; ++round) {
    job.put("round " + std::to_string(round), value_of(job.rank(), round));
    job.fence([&](int fd) {
      if (round > 0) check_value(job, job.size() - 1, 0);  // As a lazy connection would.
      wait_readable(fd);
    });
    for (int peer = 0; peer < job.size(); ++peer) check_value(job, peer, round);
  }
}

int run(int actor, const std::string& action) {
  const auto job = onward::detail::connect_launcher();
  exchange(*job);
  job->started();
  char host[256] = {};
  ::gethostname(host, sizeof host - 1);
  std::printf("rank %d of %d on %s through %s\n", job->rank(), job->size(), host,
              std::string(job->name()).c_str());
  std::fflush(stdout);
  job->fence(wait_readable);

  const int number = std::atoi(action.substr(action.find('=') + 1).c_str());
  const auto wants = [&](const char* verb) {
    return job->rank() == actor && action.starts_with(verb);
  };
  if (wants("abort")) {
    std::printf("last words");
    job->abort(number, "");
  }
  // PRRTE can deadlock if it ends ranks that are in a fence.
  if (action.starts_with("abort") && job->name() == "PMIx") ::pause();
  if (wants("exit")) std::exit(number);
  if (wants("raise")) std::raise(number);
  if (wants("wait")) {
    std::printf("rank %d waits\n", actor);
    std::fflush(stdout);
    ::pause();
  }
  job->fence(wait_readable);
  for (int peer = 0; peer < job->size(); ++peer) check_value(*job, peer, 1);  // Also the dead.
  job->fence(wait_readable);
  job->finalize();
  return wants("late") ? number : 0;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return argc == 3 ? run(std::atoi(argv[1]), argv[2]) : run(-1, "");
  } catch (const std::exception& cause) {
    std::fprintf(stderr, "bootstrap_probe: %s\n", cause.what());
    return 1;
  }
}
