// A rank that uses the launcher's services, one for each argument, and prints the answers.
//
//   spawn=COUNT,HOSTS,COMMAND[,ARGUMENT...]   several in a row make one job; HOSTS may be "any"
//   publish=NAME  lookup=NAME  await=NAME  unpublish=NAME  tell  raise=SIGNAL  pause
#include <poll.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <utility>

#include <fmt/format.h>

#include "process/launcher.hpp"
#include "text.hpp"

namespace {

using namespace onward::mpiexec;
using onward::detail::launcher;
using onward::detail::spawn_program;

const std::string port("any\0 bytes=\n", 12);

spawn_program program_from(const std::string& text) {
  const words parts = split(text, ",");
  spawn_program program;
  program.count = std::stoi(parts.at(0));
  if (parts.at(1) != "any") program.hosts = parts[1];
  program.command = parts.at(2);
  program.arguments.assign(parts.begin() + 3, parts.end());
  program.variables = {"HINT=given"};
  return program;
}

void tell(const launcher& job) {
  char host[256] = {};
  ::gethostname(host, sizeof host - 1);
  fmt::print("{} {} of {} on {}, program {}, universe {}\n",
             !job.parent_port()          ? "first"
             : job.parent_port() == port ? "child"
                                         : "damaged",
             job.rank(), job.size(), host, job.program_index().value_or(-1),
             job.universe_size().value_or(-1));
}

void act(launcher& job, const words& actions) {
  std::vector<spawn_program> programs;
  for (std::size_t i = 0; i < actions.size(); ++i) {
    const std::string verb = actions[i].substr(0, actions[i].find('='));
    const std::string object = actions[i].substr(actions[i].find('=') + 1);
    try {
      if (verb == "spawn") programs.push_back(program_from(object));
      if (verb == "spawn" && (i + 1 == actions.size() || !actions[i + 1].starts_with("spawn"))) {
        job.spawn(std::exchange(programs, {}), port);
      }
      if (verb == "publish") fmt::print("publish {}\n", job.publish(object, port));
      if (verb == "lookup") fmt::print("lookup {}\n", job.lookup(object) == port);
      if (verb == "unpublish") fmt::print("unpublish {}\n", job.unpublish(object));
    } catch (const std::runtime_error& cause) {
      fmt::print("refused: {}\n", cause.what());
    }
    while (verb == "await" && !job.lookup(object)) ::usleep(10000);
    if (verb == "tell") tell(job);
    std::fflush(stdout);
    if (verb == "raise") std::raise(std::stoi(object));
    if (verb == "pause") ::pause();
  }
}

}  // namespace

int main(int argc, char** argv) {
  const auto job = onward::detail::connect_launcher();
  const std::string secret = job->parent_port() ? "child's" : "parent's";
  job->put("whose", secret);
  job->fence([](int fd) {
    pollfd query{fd, POLLIN, 0};
    ::poll(&query, 1, -1);
  });
  job->started();
  act(*job, words(argv + 1, argv + argc));
  if (job->get(0, "whose") != secret) job->abort(9, "two jobs share a store");
  job->finalize();
}
