#include "support/notes.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdio>

#include <onward/error.hpp>

namespace onward::detail {
namespace {

std::atomic<int> noted_rank = -1;

std::string limit_advice(int resource, const char* command) {
  rlimit limit{};
  if (::getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return {};
  const rlim_t shown = resource == RLIMIT_NOFILE ? limit.rlim_cur : limit.rlim_cur / 1024;
  return std::string("; ") + command + " is " + std::to_string(shown) + ", so raise it";
}

}  // namespace

void set_note_rank(int rank) noexcept { noted_rank = rank; }

void note(std::string_view text) noexcept {
  const int rank = noted_rank;
  std::string line = "onward: ";
  if (rank >= 0) line += "rank " + std::to_string(rank) + " on " + host_name() + ": ";
  line.append(text).push_back('\n');
  std::fwrite(line.data(), 1, line.size(), stderr);
}

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  return ::gethostname(name.data(), name.size() - 1) == 0 ? name.data() : "localhost";
}

void throw_system_failure(const std::string& what) {
  const int number = errno;
  std::string cause = what + ": " + std::generic_category().message(number);
  if (number == EMFILE || number == ETOOMANYREFS) cause += limit_advice(RLIMIT_NOFILE, "ulimit -n");
  if (number == ENOMEM) cause += limit_advice(RLIMIT_AS, "ulimit -v");
  if (number == EFBIG) cause += limit_advice(RLIMIT_FSIZE, "ulimit -f");
  throw error(errc::out_of_resources, "start-up", error::no_peer, cause);
}

}  // namespace onward::detail
