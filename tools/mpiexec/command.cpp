#include "command.hpp"

#include <sys/stat.h>

#include "failure.hpp"
#include "system.hpp"

namespace onward::mpiexec {
namespace {

constexpr const char* redirect_module = "/lib/onward/redirect.so";

std::string within(const std::string& directory, const std::string& path) {
  return path.starts_with('/') || directory.empty() ? path : directory + '/' + path;
}

// The result is relative to the program's working directory.
std::string find_program(const program& what, const std::string& path_variable) {
  const std::string& name = what.arguments[0];
  const bool is_bare = name.find('/') == std::string::npos;
  words candidates{name};
  if (is_bare) {
    candidates = split(what.search_path + ':' + path_variable + ":.", ":");
    for (std::string& candidate : candidates) candidate += '/' + name;
  }
  for (const std::string& candidate : candidates) {
    if (is_executable(within(what.directory, candidate))) return candidate;
  }
  // Scripts write both `-wdir run ./program` for run/program and for ./program.
  if (!what.directory.empty() && is_executable(name)) return real_path(name);

  if (::access(within(what.directory, name).c_str(), F_OK) == 0) {
    throw failure(quote(name) + " on " + this_host() +
                      " is not an executable file; check the path, or use chmod +x",
                  exit_status::cannot_execute);
  }
  throw failure("cannot find the program " + quote(name) + " on " + this_host() +
                    (is_bare ? " in PATH or the working directory" : "") + "; check the path",
                exit_status::not_found);
}

}  // namespace

std::string own_prefix() {
  const std::string self = real_path("/proc/self/exe");
  return self.substr(0, self.rfind('/', self.rfind('/') - 1));
}

bool holds_onward(const std::string& prefix) {
  return is_executable(prefix + "/bin/mpiexec") &&
         ::access((prefix + redirect_module).c_str(), R_OK) == 0;
}

std::string explain_loader_error(const std::string& last_words) {
  if (last_words.find("in static TLS block") != std::string::npos) {
    return ": give it -x GLIBC_TUNABLES=glibc.rtld.optional_static_tls=1048576, or, if Onward's "
           "mpicc built it, --no-redirect";
  }
  constexpr std::string_view marker = "undefined symbol: ";
  const std::size_t at = last_words.rfind(marker);
  if (at == std::string::npos) return "";
  const words rest = split(last_words.substr(at + marker.size()), ", \n");
  if (rest.empty() || lower(rest[0]).find("mpi") == std::string::npos) return "";
  return ": it needs " + rest[0] + ", which Onward does not provide";
}

rank_command::rank_command(const program& what, const run_settings& settings) {
  const auto assign = [this](std::string_view text) {
    const std::size_t equals = text.find('=');
    if (equals == std::string_view::npos) return;
    variables_[std::string(text.substr(0, equals))] = text.substr(equals + 1);
  };
  for (char** each = environ; *each != nullptr; ++each) {
    // An outer launcher's variables would give the ranks a second identity.
    const std::string_view text = *each;
    if (!text.starts_with("PMI_") && !text.starts_with("PMIX_")) assign(text);
  }
  for (const std::string& text : what.variables) assign(text);

  if (!what.directory.empty()) {
    struct stat info {};
    if (::stat(what.directory.c_str(), &info) != 0 || !S_ISDIR(info.st_mode)) {
      throw failure("the working directory " + quote(what.directory) + " does not exist on " +
                    this_host() + "; create it, or choose another with -wdir");
    }
    variables_["PWD"] = real_path(what.directory);
  }
  if (!settings.prefix.empty()) prepend("PATH", settings.prefix + "/bin");
  // An outer mpiexec, env.sh or the module may have set a redirection up.
  words auditors = split(variables_["LD_AUDIT"], ":");
  std::erase_if(auditors, [](const std::string& each) { return each.ends_with(redirect_module); });
  variables_["LD_AUDIT"] = join(auditors, ":");
  if (auditors.empty()) variables_.erase("LD_AUDIT");
  if (settings.redirect_mpi) {
    redirect_mpi_libraries(settings.prefix.empty() ? own_prefix() : settings.prefix);
  }
  const auto search_path = variables_.find("PATH");
  path_ = find_program(what, search_path != variables_.end() ? search_path->second : "/usr/bin");
}

void rank_command::prepend(const std::string& name, const std::string& item) {
  std::string& list = variables_[name];
  list = list.empty() ? item : item + ':' + list;
}

// LD_LIBRARY_PATH loses to a DT_RPATH, and LD_PRELOAD would have to know the ABI beforehand. The
// loader's audit interface sees each library's name before any search, in every descendant.
void rank_command::redirect_mpi_libraries(const std::string& prefix) {
  if (!holds_onward(prefix) || prefix.find(':') != std::string::npos) {
    throw failure("cannot use " + prefix + redirect_module + " on " + this_host() +
                      "; install all of Onward, in a path without ':', or pass --no-redirect",
                  exit_status::failed);
  }
  prepend("LD_AUDIT", prefix + redirect_module);

  // An auditor makes glibc size static thread-local storage before it has seen the libraries.
  // Every thread's stack holds the reserve, so the least legal one limits it.
  if (variables_["GLIBC_TUNABLES"].find("optional_static_tls") == std::string::npos) {
    prepend("GLIBC_TUNABLES", "glibc.rtld.optional_static_tls=4096");
  }
  // valgrind splits this variable at blanks.
  if (prefix.find_first_of(" \t\n") == std::string::npos) {
    std::string& options = variables_["VALGRIND_OPTS"];
    const std::string option = "--suppressions=" + prefix + "/lib/onward/valgrind.supp";
    if (options.find(option) == std::string::npos) options += (options.empty() ? "" : " ") + option;
  }
}

words rank_command::environment(const rank_identity& who, int pmi_fd,
                                const std::string& door) const {
  // Wrapper scripts read the names of the launcher that they were written for.
  const std::pair<const char*, int> identity[] = {
      {"PMI_FD", pmi_fd},
      {"PMI_RANK", who.rank},
      {"PMI_SIZE", who.size},
      {"MPI_LOCALRANKID", who.local_rank},
      {"MPI_LOCALNRANKS", who.local_size},
      {"OMPI_COMM_WORLD_RANK", who.rank},
      {"OMPI_COMM_WORLD_SIZE", who.size},
      {"OMPI_COMM_WORLD_LOCAL_RANK", who.local_rank},
      {"OMPI_COMM_WORLD_LOCAL_SIZE", who.local_size},
      {"OMPI_COMM_WORLD_NODE_RANK", who.local_rank},
  };
  auto all = variables_;
  for (const auto& [name, value] : identity) all[name] = std::to_string(value);
  all[detail::pmi::door_variable] = door;
  words result;
  result.reserve(all.size());
  for (const auto& [name, value] : all) result.emplace_back(name).append("=").append(value);
  return result;
}

}  // namespace onward::mpiexec
