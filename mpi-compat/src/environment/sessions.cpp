// All sessions of a process share its one job, which lifecycle.cpp keeps running for them.

#include <algorithm>
#include <array>
#include <cctype>
#include <mutex>
#include <string>

#include "core/comm.hpp"
#include "core/entry.hpp"
#include "core/errors.hpp"
#include "core/lifecycle.hpp"
#include "core/text.hpp"
#include "point_to_point/request_pool.hpp"

namespace onward::mpi {
namespace {

constexpr std::array<std::string_view, 2> process_sets{"mpi://WORLD", "mpi://SELF"};

const process_group& process_set(const char* name) {
  const auto is = [given = text_argument(name, "pset_name")](std::string_view known) {
    return std::ranges::equal(given, known, [](unsigned char a, unsigned char b) {
      return std::tolower(a) == std::tolower(b);
    });
  };
  if (is(process_sets[0])) return the_job().world().group();
  if (is(process_sets[1])) return the_job().self().group();
  fail(MPI_ERR_ARG, "there is no process set '%s'; use mpi://WORLD or mpi://SELF", name);
}

std::string thread_level_in(const info_entries& hints) {
  constexpr std::array<std::string_view, 4> levels{"MPI_THREAD_SINGLE", "MPI_THREAD_FUNNELED",
                                                   "MPI_THREAD_SERIALIZED", "MPI_THREAD_MULTIPLE"};
  const std::string* wanted = hints.find("thread_level");
  if (wanted == nullptr) return std::string(levels.back());
  if (std::ranges::find(levels, *wanted) == levels.end()) {
    fail(MPI_ERR_ARG, "the thread_level '%s' names none of the MPI_THREAD_ levels",
         wanted->c_str());
  }
  return *wanted;
}

}  // namespace

void mpi_session_init(MPI_Info info, MPI_Errhandler errhandler, MPI_Session& result) {
  // Threads may open their first sessions at once, before the layer takes any lock.
  static std::mutex opening;
  const std::lock_guard hold(opening);
  define_predefined_errhandlers();
  under_errhandler(errhandler, handle_kind::session, [&](const ref<errhandler_object>& handler) {
    const auto session = make_ref<session_object>();
    session->errhandler = handler;
    session->hints = hints_of(info);
    std::string level = thread_level_in(session->hints);
    enter_session();
    // MPI_Init has started the job without locks.
    if (!concurrent && level == "MPI_THREAD_MULTIPLE") level = "MPI_THREAD_SERIALIZED";
    session->hints.set("thread_level", level);
    result = publish(session);
  });
}

void mpi_session_finalize(call_site site, MPI_Session& handle) {
  session_object& session = session_of(handle);
  session.buffer.flush({call_shape::blocking, {site.text}}, nullptr);
  complete_orphans([&](const annotated* scope) { return session_behind(scope) == &session; }, site);
  retire<session_object>(handle);
  leave_session(site);
}

void mpi_session_get_info(const session_object& session, MPI_Info& result) {
  static constexpr known_hint known[]{{"thread_level", ""}};
  result = publish_hints_in_use(session.hints, known);
}

void mpi_session_get_num_psets(const session_object& /*session*/, MPI_Info info, int& count) {
  hints_of(info);
  count = static_cast<int>(process_sets.size());
}

void mpi_session_get_nth_pset(const session_object& /*session*/, MPI_Info info, int n, int& length,
                              char* name) {
  hints_of(info);
  if (n < 0 || n >= std::ssize(process_sets)) {
    fail(MPI_ERR_ARG, "there is no process set %d; there are %zu", n, process_sets.size());
  }
  if (length < 0) fail(MPI_ERR_ARG, "the length %d is negative", length);
  if (length != 0) copy_text(process_sets.at(n), name, length, "pset_name");
  length = static_cast<int>(process_sets.at(n).size()) + 1;
}

void mpi_session_get_pset_info(const session_object& /*session*/, const char* name,
                               MPI_Info& result) {
  info_entries facts;
  facts.set("mpi_size", std::to_string(process_set(name).size()));
  result = publish_info(std::move(facts));
}

void mpi_group_from_session_pset(session_object& session, const char* name, MPI_Group& result) {
  result = publish_group(process_set(name), ref(session));
}

}  // namespace onward::mpi
