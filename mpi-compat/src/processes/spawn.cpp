#include <algorithm>
#include <cstdio>
#include <sstream>
#include <string>
#include <vector>

#include "communicators/at_root.hpp"
#include "core/text.hpp"
#include "processes/refusal.hpp"

namespace onward::mpi {
namespace {

/// The keys by which the standard and other libraries place processes. To drop one in silence
/// would put them where the user did not ask.
void note_unused_placement(const info_entries& hints) {
  for (const char* key : {"hostfile", "add-host", "add-hostfile", "map_by", "mapping", "bind_to",
                          "npernode", "ppr", "arch", "file"}) {
    if (hints.find(key) == nullptr) continue;
    std::fprintf(stderr, "onward: spawning ignores the info key '%s'; list hosts under 'host'\n",
                 key);
  }
}

program program_from(const char* command, char** arguments, int count, MPI_Info info) {
  if (count < 0) fail(MPI_ERR_ARG, "the number of processes, %d, is negative", count);
  const info_entries hints = hints_of(info);
  note_unused_placement(hints);
  const auto hint = [&](std::string_view key) {
    const std::string* value = hints.find(key);
    return value != nullptr ? *value : std::string();
  };
  program made{.command = std::string(text_argument(command, "command")),
               .count = count,
               .directory = hint("wdir"),
               .hosts = hint(hints.find("host") != nullptr ? "host" : "hosts"),
               .search_path = hint("path")};
  for (; arguments != nullptr && *arguments != nullptr; ++arguments) {
    made.arguments.emplace_back(*arguments);
  }
  std::istringstream lines(hint("env"));
  for (std::string line; std::getline(lines, line);) {
    if (!line.empty()) made.variables.push_back(line);
  }
  return made;
}

/// `list()` returns the programs. Only the root calls it.
template <class List>
void spawn_programs(call_site site, int root, const comm_object& comm, MPI_Comm& result, int* codes,
                    List list) {
  std::vector<program> programs;
  int asked = 0;
  check_at_root(comm, root, site, [&] {
    programs = list();
    for (const program& each : programs) {
      if (__builtin_add_overflow(asked, each.count, &asked))
        fail(MPI_ERR_ARG, "too many processes");
    }
  });
  blocking::broadcast(comm.native, buffer(asked), root, site);
  if (codes != MPI_ERRCODES_IGNORE) std::fill_n(codes, asked, MPI_ERR_SPAWN);
  const auto spawn = [&] { return the_job().spawn(comm.native, root, programs, site); };
  result = publish_comm(comm, refused_as(MPI_ERR_SPAWN, spawn));
  if (codes != MPI_ERRCODES_IGNORE) std::fill_n(codes, asked, MPI_SUCCESS);
}

}  // namespace

void mpi_comm_spawn(call_site site, const char* command, char** arguments, int count, MPI_Info info,
                    int root, const comm_object& comm, MPI_Comm& result, int* codes) {
  spawn_programs(site, root, comm, result, codes,
                 [&] { return std::vector{program_from(command, arguments, count, info)}; });
}

void mpi_comm_spawn_multiple(call_site site, int count, char* const* commands,
                             char** const* arguments, const int* counts, const MPI_Info* infos,
                             int root, const comm_object& comm, MPI_Comm& result, int* codes) {
  spawn_programs(site, root, comm, result, codes, [&] {
    array_argument(counts, count, "array_of_maxprocs");
    array_argument(infos, count, "array_of_info");
    std::vector<program> programs;
    for (const char* command : array_argument(commands, count, "array_of_commands")) {
      const std::size_t i = programs.size();
      programs.push_back(program_from(command, arguments != nullptr ? arguments[i] : nullptr,
                                      counts[i], infos[i]));
    }
    return programs;
  });
}

}  // namespace onward::mpi
