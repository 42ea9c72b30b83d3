// Start, end, and what a program may ask about its surroundings.

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <mutex>
#include <string>

#include <onward/observe.hpp>

#include "core/comm.hpp"
#include "core/entry.hpp"
#include "core/lifecycle.hpp"
#include "core/text.hpp"
#include "data/datatype.hpp"
#include "data/op.hpp"
#include "point_to_point/request_pool.hpp"
#include "traits.hpp"

namespace onward::mpi {
namespace {

enum class world_stage : std::uint8_t { not_begun, running, over };

std::atomic<world_stage> stage = world_stage::not_begun;
int thread_level = MPI_THREAD_SINGLE;
pthread_t main_thread;

/// It is never destroyed, so that nothing which the program left unfreed can outlive it.
alignas(job) std::array<std::byte, sizeof(job)> job_storage;

// A process joins its job once. Another session may follow the last, so a program that has used any
// leaves the job only when it exits. The mutex guards these, and the job's start and end.
std::mutex lifecycle_mutex;
int open_sessions = 0;
bool job_ends_at_exit = false;

void start_job_once(bool with_threads) {
  if (running_job != nullptr) return;
  if (rank_in_job >= 0) {
    fail(MPI_ERR_OTHER,
         "this process has left its job; to use sessions after MPI_Finalize, open one before it");
  }
  concurrent = with_threads;
  running_job = new (job_storage.data())
      job(job_options{.concurrent_threads = concurrent,
                      .second_order = abi::like_mpich && !mixes_native_calls &&
                                      !detail::setting_is_on("ONWARD_ONE_ORDER")});
  rank_in_job = running_job->world().rank();
  outlives_ranks = running_job->outlives_ranks();

  define_predefined_errhandlers();
  define_predefined_communicators(*running_job);
  define_predefined_datatypes();
  define_predefined_ops();
  define_environment_info();
}

void end_job_if_unused(call_site site) {
  if (running_job == nullptr || stage == world_stage::running || open_sessions != 0 ||
      job_ends_at_exit) {
    return;
  }
  // Buffered and freed sends need no wait of their own: their receivers get here only after
  // receiving them, and until then this rank serves them.
  running_job->finish(site);
  for (std::size_t i = 0; i < directories.size(); ++i) {
    if (!outlives_job(static_cast<handle_kind>(i))) directories[i].close();
  }
  requests.end_all_handles();
  running_job = nullptr;
}

/// If a later exit handler has yet to finalize something, that ends the job.
void end_job_at_exit() {
  const std::lock_guard hold(lifecycle_mutex);
  job_ends_at_exit = false;
  end_job_if_unused({"exit"});
}

void begin_world(int level) {
  const std::lock_guard hold(lifecycle_mutex);
  if (stage != world_stage::not_begun) {
    fail(MPI_ERR_OTHER, "MPI can be initialised only once; ask MPI_Initialized first");
  }
  if (level != MPI_THREAD_SINGLE && level != MPI_THREAD_FUNNELED &&
      level != MPI_THREAD_SERIALIZED && level != MPI_THREAD_MULTIPLE) {
    fail(MPI_ERR_ARG, "%d is none of the MPI_THREAD_ levels", level);
  }
  thread_level = level;
  main_thread = pthread_self();
  start_job_once(level == MPI_THREAD_MULTIPLE);
  stage = world_stage::running;
}

double seconds_of(const timespec& time) noexcept {
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

}  // namespace

job& the_job() {
  if (running_job == nullptr) {
    fail(MPI_ERR_OTHER, stage == world_stage::over ? "called after MPI_Finalize"
                                                   : "called before MPI_Init; call that first");
  }
  return *running_job;
}

void enter_session() {
  const std::lock_guard hold(lifecycle_mutex);
  // What comes later may ask for threads, and the job cannot change its mind.
  start_job_once(true);
  if (!std::exchange(job_ends_at_exit, true)) std::atexit(end_job_at_exit);
  ++open_sessions;
}

void leave_session(call_site site) {
  const std::lock_guard hold(lifecycle_mutex);
  --open_sessions;
  end_job_if_unused(site);
}

void mpi_init(int* /*argc*/, char*** /*argv*/) { begin_world(MPI_THREAD_SINGLE); }

void mpi_init_thread(int* /*argc*/, char*** /*argv*/, int wanted, int& provided) {
  provided = wanted;
  begin_world(wanted);
}

void mpi_finalize(call_site site) {
  the_job();
  if (stage != world_stage::running) fail(MPI_ERR_OTHER, "there is no MPI_Init for it to end");
  delete_attributes(comm_of(MPI_COMM_SELF));
  delete_attributes(comm_of(MPI_COMM_WORLD));
  const std::lock_guard hold(lifecycle_mutex);
  // With sessions the job goes on, so its end will not hold this call for the freed requests.
  if (open_sessions != 0 || job_ends_at_exit) {
    complete_orphans([](const annotated* scope) { return session_behind(scope) == nullptr; }, site);
  }
  stage = world_stage::over;
  end_job_if_unused(site);
}

[[noreturn]] void mpi_abort(MPI_Comm comm, int code) {
  // Only the low byte reaches the shell, and a failure must not look like success there.
  const int status = code != 0 && (code & 0xFF) == 0 ? 1 : code & 0xFF;
  const std::string reason = "the program called MPI_Abort with the code " + std::to_string(code);
  // A job that outlives its ranks can go on without one that speaks only for itself.
  const auto* named = find_object<comm_object>(comm);
  const bool alone =
      outlives_ranks && named != nullptr && !named->native.is_inter() && named->native.size() == 1;
  if (running_job != nullptr && !alone) running_job->abort(status, reason);
  std::fprintf(stderr, "onward: %s\n", reason.c_str());
  std::fflush(nullptr);
  _exit(status);
}

void mpi_initialized(int& flag) { flag = stage != world_stage::not_begun; }

void mpi_finalized(int& flag) { flag = stage == world_stage::over; }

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
