#include "process/launcher.hpp"

#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "process/launch_wire.hpp"
#include "process/protocols.hpp"
#include "support/hash.hpp"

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

// Many ranks that each believe they are alone give wrong results without any error. It is no
// error, as a batch of separate programs may be what the user wants.
void warn_if_one_of_many() {
  struct sign {
    const char* size;
    const char* rank;
    const char* starter;
    const char* cure;
  };
  constexpr const char* by_mpiexec =
      "start them with Onward's mpiexec, and keep its PMI_* variables";
  constexpr sign signs[] = {
      {"SLURM_STEP_NUM_TASKS", "SLURM_PROCID", "srun", "use srun --mpi=pmi2 or --mpi=pmix"},
      {"PMI_SIZE", "PMI_RANK", "a launcher", by_mpiexec},
      {"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK", "mpirun", by_mpiexec},
      {"MPI_LOCALNRANKS", "MPI_LOCALRANKID", "Hydra", by_mpiexec},
      {"MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_RANK", "mpirun_rsh", by_mpiexec},
      {"JSM_NAMESPACE_SIZE", "JSM_NAMESPACE_RANK", "jsrun", by_mpiexec},
      {"FLUX_JOB_SIZE", "FLUX_TASK_RANK", "Flux", "use flux run -o pmi=simple"},
      {nullptr, "PALS_RANKID", "PALS", "use its --pmi=pmix, or Onward's mpiexec"},
      {nullptr, "ALPS_APP_PE", "aprun", by_mpiexec},
  };
  const auto number = [](const char* name) {
    const char* text = name != nullptr ? std::getenv(name) : nullptr;
    return pmi::to_int(text != nullptr ? text : "").value_or(-1);
  };
  for (const sign& each : signs) {
    if (number(each.size) < 2 && number(each.rank) < 1) continue;
    // One task says it: the first, or the second if nothing else shows that there are several.
    if (number(each.rank) <= 0 || (number(each.size) < 2 && number(each.rank) == 1)) {
      std::fprintf(stderr,
                   "onward: %s started several tasks without PMI, so each runs as a job of one "
                   "rank; to make them one job, %s\n",
                   each.starter, each.cure);
    }
    return;
  }
  // With no variable left, the process group still shows that mpiexec started this program.
  std::string leader;
  std::ifstream("/proc/" + std::to_string(::getpgrp()) + "/comm") >> leader;
  if (leader == pmi::guard_name && number("PMI_SIZE") < 0) {
    std::fputs(
        "onward: mpiexec started this program, but a wrapper has removed the PMI_* variables, "
        "so it runs as a job of one rank; have the wrapper pass its environment on\n",
        stderr);
  }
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

std::optional<std::string> launcher::ask_mpiexec(std::string_view command, std::string_view,
                                                 std::string_view) {
  throw std::runtime_error("this launcher cannot " +
                           std::string(command == "spawn" ? command : "keep service names") +
                           "; start the job with Onward's mpiexec");
}

std::string portable_key(std::string_view key) {
  return "onward-" + std::to_string(hash_of_text(key));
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
  warn_if_one_of_many();
  return connect_no_launcher();
}

}  // namespace onward::detail
