#include "process/launcher.hpp"

#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <stdexcept>

#include "process/launch_wire.hpp"
#include "process/protocols.hpp"

namespace onward::detail {
namespace {

// Some launchers drop unread output once they hear of an abort, so let them read it first.
void wait_until_read(int fd) {
  struct stat info {};
  if (::fstat(fd, &info) != 0 || !S_ISFIFO(info.st_mode)) return;
  constexpr int patience_ms = 500;
  for (int waited = 0; waited < patience_ms; ++waited) {
    int unread = 0;
    if (::ioctl(fd, FIONREAD, &unread) != 0 || unread == 0) return;
    ::usleep(1000);
  }
}

// Many ranks that each believe they are alone give wrong results without any error.
void warn_if_slurm_gave_no_pmi() {
  const char* tasks = std::getenv("SLURM_STEP_NUM_TASKS");
  const char* task = std::getenv("SLURM_PROCID");
  if (!tasks || !task || pmi::to_int(tasks).value_or(1) < 2 || pmi::to_int(task) != 0) return;
  std::fprintf(stderr,
               "onward: srun started %s tasks without PMI, so each runs as a job of one rank; "
               "to make them one job, use srun --mpi=pmi2 or --mpi=pmix\n",
               tasks);
}

}  // namespace

void launcher::set_identity(int rank, int size) {
  if (rank < 0 || rank >= size) {
    throw std::runtime_error("the launcher calls this process rank " + std::to_string(rank) +
                             " of " + std::to_string(size) +
                             "; unset stale PMI_* and PMIX_* variables, or start it with mpiexec");
  }
  rank_ = rank;
  size_ = size;
}

void launcher::abort(int status, std::string_view message) {
  // From another thread, flushing every stream could wait for ever on a main thread in fgets().
  std::fflush(::gettid() == ::getpid() ? nullptr : stdout);
  if (!message.empty()) {
    std::fprintf(stderr, "%.*s%s", static_cast<int>(message.size()), message.data(),
                 message.ends_with('\n') ? "" : "\n");
  }
  std::fflush(stderr);
  wait_until_read(STDOUT_FILENO);
  wait_until_read(STDERR_FILENO);
  request_abort(pmi::exit_status(status));
  ::_exit(pmi::exit_status(status));
}

void launcher::spawn(std::vector<spawn_program> programs, std::string_view parent_port) {
  for (spawn_program& program : programs) {
    const std::filesystem::path here = std::filesystem::current_path();
    program.directory = program.directory.empty() ? here : here / program.directory;
  }
  ask_mpiexec("spawn", parent_port, launch_wire::encode(std::move(programs)));
}

bool launcher::publish(std::string_view service, std::string_view port) {
  return ask_mpiexec("publish", service, port).has_value();
}

std::optional<std::string> launcher::lookup(std::string_view service) {
  return ask_mpiexec("lookup", service, "");
}

bool launcher::unpublish(std::string_view service) {
  return ask_mpiexec("unpublish", service, "").has_value();
}

std::optional<std::string> launcher::ask_mpiexec(std::string_view service, std::string_view,
                                                 std::string_view) {
  throw std::runtime_error("this launcher cannot " +
                           std::string(service == "spawn" ? service : "keep service names") +
                           "; start the job with Onward's mpiexec");
}

std::string portable_key(std::string_view key) {
  std::uint64_t hash = 0xcbf29ce484222325;  // FNV-1a
  for (const char c : key) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return "onward-" + std::to_string(hash);
}

void throw_missing_key(int rank, std::string_view key) {
  throw std::runtime_error("rank " + std::to_string(rank) + " has not published '" +
                           std::string(key) +
                           "'; check that every rank runs the same version of Onward");
}

std::unique_ptr<launcher> connect_launcher() {
  // PMI-1 comes first: its launchers also run inside PMIx jobs, whose variables they pass on.
  if (std::getenv("PMI_FD")) return connect_pmi1_descriptor();
  if (std::getenv("PMI_PORT")) return connect_pmi1_port();
  if (std::getenv("PMIX_NAMESPACE")) return connect_pmix();
  warn_if_slurm_gave_no_pmi();
  return connect_no_launcher();
}

}  // namespace onward::detail
