#include "system.hpp"

#include <fcntl.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "failure.hpp"

namespace onward::mpiexec {
namespace {

bool same_address(const sockaddr* a, const sockaddr* b) {
  if (a == nullptr || a->sa_family != b->sa_family) return false;
  if (a->sa_family == AF_INET) {
    return reinterpret_cast<const sockaddr_in*>(a)->sin_addr.s_addr ==
           reinterpret_cast<const sockaddr_in*>(b)->sin_addr.s_addr;
  }
  return IN6_ARE_ADDR_EQUAL(&reinterpret_cast<const sockaddr_in6*>(a)->sin6_addr,
                            &reinterpret_cast<const sockaddr_in6*>(b)->sin6_addr);
}

bool is_own_address(const sockaddr* address) {
  if (address->sa_family == AF_INET &&
      ntohl(reinterpret_cast<const sockaddr_in*>(address)->sin_addr.s_addr) >> 24 ==
          IN_LOOPBACKNET) {
    return true;
  }
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) != 0) return false;
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, ::freeifaddrs);
  for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
    if (same_address(each->ifa_addr, address)) return true;
  }
  return false;
}

std::unique_ptr<addrinfo, void (*)(addrinfo*)> resolve(const std::string& name) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* first = nullptr;
  const int error = ::getaddrinfo(name.c_str(), nullptr, &hints, &first);
  return {error == 0 ? first : nullptr, ::freeaddrinfo};
}

std::optional<std::string> read_all(int fd) {
  constexpr std::size_t largest = std::size_t{64} << 20;
  std::string contents;
  std::array<char, 4096> buffer;
  while (contents.size() < largest) {
    const ssize_t count = ::read(fd, buffer.data(), buffer.size());
    if (count < 0) return std::nullopt;
    if (count == 0) return contents;
    contents.append(buffer.data(), static_cast<std::size_t>(count));
  }
  errno = EFBIG;
  return std::nullopt;
}

}  // namespace

pipe_ends make_pipe() {
  std::array<int, 2> ends{};
  checked(::pipe2(ends.data(), O_CLOEXEC), "make a pipe");
  return {unique_fd(ends[0]), unique_fd(ends[1])};
}

void make_nonblocking(const unique_fd& fd) { ::fcntl(fd.get(), F_SETFL, O_NONBLOCK); }

unique_fd open_null() {
  return unique_fd(checked(::open("/dev/null", O_RDONLY | O_CLOEXEC), "open a file"));
}

std::optional<std::string> read_file(const std::string& path) {
  const unique_fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return file ? read_all(file.get()) : std::nullopt;
}

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

words own_environment() {
  words all;
  for (char** each = environ; *each != nullptr; ++each) all.emplace_back(*each);
  return all;
}

std::optional<std::string> output_of(const std::string& command) {
  FILE* pipe = ::popen(command.c_str(), "re");
  if (pipe == nullptr) return std::nullopt;
  const auto text = read_all(::fileno(pipe));
  return ::pclose(pipe) == 0 ? text : std::nullopt;
}

std::vector<char*> c_strings(const words& list) {
  std::vector<char*> pointers;
  pointers.reserve(list.size() + 1);
  for (const std::string& word : list) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

bool is_executable(const std::string& path) {
  struct stat info {};
  return ::stat(path.c_str(), &info) == 0 && S_ISREG(info.st_mode) &&
         ::access(path.c_str(), X_OK) == 0;
}

words find_executables(const std::string& name, const std::string& directories) {
  words found;
  for (std::string& path : split(directories, ":")) {
    if (is_executable(path.append("/").append(name))) found.push_back(path);
  }
  return found;
}

std::string real_path(const std::string& path) {
  const std::unique_ptr<char, void (*)(void*)> real(::realpath(path.c_str(), nullptr), std::free);
  return real ? real.get() : path;
}

std::string working_directory() {
  const std::unique_ptr<char, void (*)(void*)> name(::get_current_dir_name(), std::free);
  return name ? name.get() : ".";
}

bool resolves(const std::string& name) {
  return resolve(name.substr(name.find('@') + 1)) != nullptr;
}

std::string this_host() {
  utsname names{};
  ::uname(&names);
  return names.nodename;
}

bool is_this_host(const std::string& name) {
  const std::string own = lower(this_host());
  if (name == "localhost" || name == "::1" || lower(name) == own ||
      name == own.substr(0, own.find('.'))) {
    return true;
  }
  const auto found = resolve(name);
  return found && is_own_address(found->ai_addr);
}

}  // namespace onward::mpiexec
