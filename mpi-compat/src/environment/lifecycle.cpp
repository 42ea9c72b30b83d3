// Start, end, and what a program may ask about its surroundings.

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <ctime>
#include <string>

#include "core/comm.hpp"
#include "core/entry.hpp"
#include "core/session.hpp"
#include "core/text.hpp"
#include "data/datatype.hpp"
#include "data/op.hpp"
#include "point_to_point/request_pool.hpp"
#include "traits.hpp"

namespace onward::mpi {
namespace {

enum class session_stage : std::uint8_t { not_begun, running, over };

std::atomic<session_stage> stage = session_stage::not_begun;
int thread_level = MPI_THREAD_SINGLE;
pthread_t main_thread;

/// It is never destroyed, so that nothing which the program left unfreed can outlive it.
alignas(job) std::array<std::byte, sizeof(job)> job_storage;

void begin_session(int level) {
  if (stage != session_stage::not_begun) {
    fail(MPI_ERR_OTHER, "MPI can be initialised only once; ask MPI_Initialized first");
  }
  if (level != MPI_THREAD_SINGLE && level != MPI_THREAD_FUNNELED &&
      level != MPI_THREAD_SERIALIZED && level != MPI_THREAD_MULTIPLE) {
    fail(MPI_ERR_ARG, "%d is none of the MPI_THREAD_ levels", level);
  }
  thread_level = level;
  main_thread = pthread_self();
  concurrent = level == MPI_THREAD_MULTIPLE;
  running_job = new (job_storage.data()) job(job_options{.concurrent_threads = concurrent});
  rank_in_job = running_job->world().rank();
  outlives_ranks = running_job->outlives_ranks();

  define_predefined_errhandlers();
  define_predefined_communicators(*running_job);
  define_predefined_datatypes();
  define_predefined_ops();
  define_environment_info();
  stage = session_stage::running;
}

double seconds_of(const timespec& time) noexcept {
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

}  // namespace

job& the_job() {
  if (running_job == nullptr) {
    fail(MPI_ERR_OTHER, stage == session_stage::over ? "called after MPI_Finalize"
                                                     : "called before MPI_Init; call that first");
  }
  return *running_job;
}

void mpi_init(int* /*argc*/, char*** /*argv*/) { begin_session(MPI_THREAD_SINGLE); }

void mpi_init_thread(int* /*argc*/, char*** /*argv*/, int wanted, int& provided) {
  provided = wanted;
  begin_session(wanted);
}

void mpi_finalize(call_site site) {
  delete_attributes(comm_of(MPI_COMM_SELF));
  delete_attributes(comm_of(MPI_COMM_WORLD));
  // Buffered and freed sends need no wait of their own: their receivers get here only after
  // receiving them, and until then this rank serves them.
  running_job->finish(site);
  for (std::size_t i = 0; i < directories.size(); ++i) {
    if (static_cast<handle_kind>(i) != handle_kind::info) directories[i].close();
  }
  requests.end_all_handles();
  running_job = nullptr;
  stage = session_stage::over;
}

[[noreturn]] void mpi_abort(MPI_Comm /*comm*/, int code) {
  // Only the low byte reaches the shell, and a failure must not look like success there.
  const int status = code != 0 && (code & 0xFF) == 0 ? 1 : code & 0xFF;
  const std::string reason = "the program called MPI_Abort with the code " + std::to_string(code);
  if (running_job != nullptr) running_job->abort(status, reason);
  std::fprintf(stderr, "onward: %s\n", reason.c_str());
  std::fflush(nullptr);
  _exit(status);
}

void mpi_initialized(int& flag) { flag = stage != session_stage::not_begun; }

void mpi_finalized(int& flag) { flag = stage == session_stage::over; }

void mpi_query_thread(int& provided) {
  the_job();
  provided = thread_level;
}

void mpi_is_thread_main(int& flag) {
  the_job();
  flag = pthread_equal(pthread_self(), main_thread) != 0;
}

void mpi_get_version(int& version, int& subversion) {
  version = MPI_VERSION;
  subversion = MPI_SUBVERSION;
}

void mpi_get_library_version(char* version, int& length) {
  const std::string text = std::string("Onward " ONWARD_MPI_RELEASE ", ") + abi::name + " ABI";
  length = copy_text(text, version, MPI_MAX_LIBRARY_VERSION_STRING, "version");
}

void mpi_get_processor_name(char* name, int& length) {
  std::array<char, 256> host{};
  if (gethostname(host.data(), host.size() - 1) != 0) fail(MPI_ERR_OTHER, "gethostname failed");
  length = copy_text(host.data(), name, MPI_MAX_PROCESSOR_NAME, "name");
}

double mpi_wtime() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  // Counting from the first call keeps nanoseconds in a double, however long the host has been up.
  static const std::time_t origin = now.tv_sec;
  now.tv_sec -= origin;
  return seconds_of(now);
}

double mpi_wtick() {
  timespec resolution{};
  clock_getres(CLOCK_MONOTONIC, &resolution);
  return seconds_of(resolution);
}

// The standard defines it to do nothing: it exists for profilers to replace.
int mpi_pcontrol(int /*level*/) { return MPI_SUCCESS; }

}  // namespace onward::mpi
