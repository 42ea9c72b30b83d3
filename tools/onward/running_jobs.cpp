#include "running_jobs.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <fstream>
#include <set>
#include <stdexcept>

#include "support/encoding.hpp"

namespace onward::tool {
namespace {

namespace control = detail::control;
namespace diagnosis = detail::diagnosis;

/// Listed once for the listener, and once more for each call in progress.
std::set<std::string> abstract_socket_names() {
  std::ifstream table("/proc/net/unix");
  if (!table) throw std::runtime_error("cannot read /proc/net/unix, where running jobs are listed");
  std::set<std::string> names;
  for (std::string line; std::getline(table, line);) {
    if (const std::size_t at = line.find(" @"); at != line.npos) names.insert(line.substr(at + 2));
  }
  return names;
}

std::string program_of(pid_t process) {
  std::string name;
  std::getline(std::ifstream("/proc/" + std::to_string(process) + "/comm"), name);
  return name;
}

bool read_within(int milliseconds, int socket, void* to, std::size_t size) {
  for (std::size_t done = 0; done != size;) {
    pollfd watched{socket, POLLIN, 0};
    if (::poll(&watched, 1, milliseconds) != 1) return false;
    const ssize_t got = ::recv(socket, static_cast<char*>(to) + done, size - done, 0);
    if (got <= 0) return false;
    done += static_cast<std::size_t>(got);
  }
  return true;
}

std::optional<std::string> receive_within(int milliseconds, int socket) {
  std::uint32_t size = 0;
  if (!read_within(milliseconds, socket, &size, sizeof size)) return std::nullopt;
  if (size > control::max_message_size) return std::nullopt;
  std::string message(size, '\0');
  if (!read_within(milliseconds, socket, message.data(), size)) return std::nullopt;
  return message;
}

}  // namespace

std::vector<running_job> find_running_jobs() {
  std::vector<running_job> jobs;
  for (const std::string& text : abstract_socket_names()) {
    const auto name = control::socket_name::parse(text);
    if (!name) continue;
    // The kernel completes the connection, so this finds stopped ranks too.
    const detail::unique_fd socket = control::connect_to(*name);
    const auto process = socket ? control::own_process_behind(socket.get()) : std::nullopt;
    if (!process) continue;
    if (jobs.empty() || jobs.back().name != name->job) {
      jobs.push_back({name->job, program_of(*process), {}});
    }
    jobs.back().local_ranks[name->rank] = *process;
  }
  return jobs;
}

std::optional<diagnosis::job_status> query(const running_job& job, control::detail_level wanted) {
  constexpr int greeting_limit = 2'000;
  constexpr int answer_limit = 120'000;  // The rank waits for others that may be stopped.
  int tries_left = 8;
  for (const auto& [rank, process] : job.local_ranks) {
    if (tries_left-- == 0) break;
    const detail::unique_fd socket = control::connect_to({job.name, rank});
    const auto who = control::caller::user;
    if (!socket || !control::own_process_behind(socket.get()) ||
        ::send(socket.get(), &who, sizeof who, MSG_NOSIGNAL) != sizeof who ||
        receive_within(greeting_limit, socket.get()) != control::status_version ||
        ::send(socket.get(), &wanted, sizeof wanted, MSG_NOSIGNAL) != sizeof wanted) {
      continue;
    }
    if (const auto answer = receive_within(answer_limit, socket.get())) {
      return detail::decode<diagnosis::job_status>(*answer);
    }
  }
  return std::nullopt;
}

}  // namespace onward::tool
