#include <algorithm>
#include <sstream>
#include <string>
#include <vector>

#include "core/session.hpp"
#include "core/text.hpp"
#include "processes/refusal.hpp"

namespace onward::mpi {
namespace {

program program_from(const char* command, char** arguments, int count, MPI_Info info) {
  if (count < 0) fail(MPI_ERR_ARG, "the number of processes, %d, is negative", count);
  const info_entries hints = hints_of(info);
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

void spawn_programs(call_site site, const std::vector<program>& programs, int root,
                    const comm_object& comm, MPI_Comm& result, int* codes) {
  const auto report = [codes](int count, int code) {
    if (codes != MPI_ERRCODES_IGNORE) std::fill_n(codes, count, code);
  };
  int asked = 0;
  for (const program& each : programs) {
    if (__builtin_add_overflow(asked, each.count, &asked)) fail(MPI_ERR_ARG, "too many processes");
  }
  report(asked, MPI_ERR_SPAWN);
  const communicator made =
      refused_as(MPI_ERR_SPAWN, [&] { return the_job().spawn(comm.native, root, programs, site); });
  report(made.peer_count(), MPI_SUCCESS);
  result = publish_comm(comm, made);
}

}  // namespace

void mpi_comm_spawn(call_site site, const char* command, char** arguments, int count, MPI_Info info,
                    int root, const comm_object& comm, MPI_Comm& result, int* codes) {
  std::vector<program> programs;
  if (speaks_for(comm, root)) programs.push_back(program_from(command, arguments, count, info));
  spawn_programs(site, programs, root, comm, result, codes);
}

void mpi_comm_spawn_multiple(call_site site, int count, char* const* commands,
                             char** const* arguments, const int* counts, const MPI_Info* infos,
                             int root, const comm_object& comm, MPI_Comm& result, int* codes) {
  std::vector<program> programs;
  if (speaks_for(comm, root)) {
    array_argument(commands, count, "array_of_commands");
    array_argument(counts, count, "array_of_maxprocs");
    array_argument(infos, count, "array_of_info");
    for (int i = 0; i < count; ++i) {
      programs.push_back(program_from(commands[i], arguments != nullptr ? arguments[i] : nullptr,
                                      counts[i], infos[i]));
    }
  }
  spawn_programs(site, programs, root, comm, result, codes);
}

void mpi_comm_get_parent(MPI_Comm& parent) {
  the_job();
  const bool exists =
      parent_handle != 0 && directory_of(handle_kind::comm).find(parent_handle) != nullptr;
  parent = exists ? from_bits<MPI_Comm>(parent_handle) : MPI_COMM_NULL;
}

}  // namespace onward::mpi
