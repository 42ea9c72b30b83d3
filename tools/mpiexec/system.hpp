// What mpiexec asks of the host that it runs on.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "support/unique_fd.hpp"
#include "text.hpp"

namespace onward::mpiexec {

using detail::unique_fd;

struct pipe_ends {
  unique_fd read;
  unique_fd write;
};
pipe_ends make_pipe();
void make_nonblocking(const unique_fd& fd);

unique_fd open_null();

/// Empty, with errno set, if the file cannot be read or is absurdly large.
std::optional<std::string> read_file(const std::string& path);

/// Empty if the variable is not set.
std::string variable(const char* name);

/// Every variable, as NAME=VALUE.
words own_environment();

/// The null-terminated array that exec takes. It points into `list`.
std::vector<char*> c_strings(const words& list);

bool is_executable(const std::string& path);

/// The executable files called `name` in a list of directories like PATH.
words find_executables(const std::string& name, const std::string& directories);

/// What a shell command prints, if it succeeds.
std::optional<std::string> output_of(const std::string& command);

/// `path` without links or dots, or as it is if it does not exist.
std::string real_path(const std::string& path);

/// As the shell names it, with its links, which other hosts are likelier to share.
std::string working_directory();

std::string this_host();
bool resolves(const std::string& name);

/// Whether a name from a host list means this host. It asks the resolver only as a last resort.
bool is_this_host(const std::string& name);

}  // namespace onward::mpiexec
