// Control variables are the runtime's settings, as text. Performance variables are its counters.

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <optional>

#include <onward/observe.hpp>

#include "core/lifecycle.hpp"
#include "core/text.hpp"
#include "tools/tools.hpp"

namespace onward::mpi {
namespace {

struct setting_handle {
  int index;
  int room;  // For the text and its terminator.
};

/// Counts from 0, and only while it is started.
class counter_handle {
 public:
  explicit counter_handle(int index) : index_(index) { entry_at(counters(), index); }

  void start() {
    if (!since_) since_ = now();
  }
  void stop() {
    counted_ = read();
    since_.reset();
  }
  [[nodiscard]] std::uint64_t read() const { return counted_ + (since_ ? now() - *since_ : 0); }
  /// Returns the old value.
  std::uint64_t exchange(std::uint64_t value) {
    const std::uint64_t at = now();
    return std::exchange(counted_, value) + (since_ ? at - std::exchange(*since_, at) : 0);
  }

 private:
  [[nodiscard]] std::uint64_t now() const { return counters()[index_].value; }

  int index_;
  std::uint64_t counted_ = 0;
  std::optional<std::uint64_t> since_;
};

using counter_session = tool_handles<counter_handle, MPI_T_pvar_handle, MPI_T_ERR_INVALID_HANDLE>;

struct variable_handles {
  tool_handles<setting_handle, MPI_T_cvar_handle, MPI_T_ERR_INVALID_HANDLE> settings;
  tool_handles<counter_session, MPI_T_pvar_session, MPI_T_ERR_INVALID_SESSION> sessions;
};

/// Never destroyed, as a tool may read its counters in an exit handler.
variable_handles& variables() {
  static auto* const only = new variable_handles;
  return *only;
}

template <class Action>
void for_counters(MPI_T_pvar_session session, MPI_T_pvar_handle handle, Action act) {
  const auto guard = enter_tools();
  counter_session& own = variables().sessions.at(session);
  if (handle != MPI_T_PVAR_ALL_HANDLES) return act(own.at(handle));
  for (const auto& each : own.all) act(*each);
}

/// The entry points read these as the library is loaded.
bool is_fixed_at_load(std::string_view setting) noexcept {
  return setting == "ONWARD_CHECK" || setting == "ONWARD_PROFILE";
}

void give_count(std::uint64_t count, void* buffer) {
  std::memcpy(&required(static_cast<char*>(buffer), "buf"), &count, sizeof count);
}

}  // namespace

void mpi_t_cvar_get_num(int& count) {
  const auto guard = enter_tools();
  count = static_cast<int>(settings().size());
}

void mpi_t_cvar_get_index(const char* name, int& index) {
  const auto guard = enter_tools();
  index = index_named(settings(), name);
}

void mpi_t_cvar_get_info(int index, char* name, int* name_length, int* verbosity,
                         MPI_Datatype* type, MPI_T_enum* enumeration, char* help, int* help_length,
                         int* bind, int* scope) {
  const auto guard = enter_tools();
  const setting_value setting = entry_at(settings(), index);
  give_text(setting.name, name, name_length);
  give_text(setting.help, help, help_length);
  give(verbosity, MPI_T_VERBOSITY_USER_BASIC);
  give(type, MPI_CHAR);
  give(enumeration, MPI_T_ENUM_NULL);
  give(bind, MPI_T_BIND_NO_OBJECT);
  const bool writable = rank_in_job < 0 && !is_fixed_at_load(setting.name);
  give(scope, writable ? MPI_T_SCOPE_ALL_EQ : MPI_T_SCOPE_READONLY);
}

void mpi_t_cvar_handle_alloc(int index, void* /*object*/, MPI_T_cvar_handle& handle, int& count) {
  const auto guard = enter_tools();
  count = std::max(256, static_cast<int>(entry_at(settings(), index).value.size()) + 1);
  handle = variables().settings.add({index, count});
}

void mpi_t_cvar_handle_free(MPI_T_cvar_handle& handle) {
  const auto guard = enter_tools();
  variables().settings.remove(handle);
}

void mpi_t_cvar_read(MPI_T_cvar_handle handle, void* buffer) {
  const auto guard = enter_tools();
  const setting_handle& setting = variables().settings.at(handle);
  copy_text(settings()[setting.index].value, static_cast<char*>(buffer), setting.room, "buf");
}

/// The runtime reads its settings from the environment, as it starts.
void mpi_t_cvar_write(MPI_T_cvar_handle handle, const void* buffer) {
  const auto guard = enter_tools();
  const setting_value old = settings()[variables().settings.at(handle).index];
  const char* const value = &required(static_cast<const char*>(buffer), "buf");
  if (old.value == value) return;
  if (is_fixed_at_load(old.name)) fail(MPI_T_ERR_CVAR_SET_NEVER, "set it in the environment");
  if (rank_in_job >= 0) fail(MPI_T_ERR_CVAR_SET_NOT_NOW, "set it before MPI_Init");
  const std::string name(old.name);
  ::setenv(name.c_str(), value, 1);
  try {
    settings();
  } catch (const error&) {
    old.value.empty() ? ::unsetenv(name.c_str()) : ::setenv(name.c_str(), old.value.c_str(), 1);
    throw;
  }
}

void mpi_t_pvar_get_num(int& count) {
  const auto guard = enter_tools();
  count = static_cast<int>(counters().size());
}

void mpi_t_pvar_get_index(const char* name, int variable_class, int& index) {
  const auto guard = enter_tools();
  if (variable_class != MPI_T_PVAR_CLASS_COUNTER) fail(MPI_T_ERR_INVALID_NAME, "all are counters");
  index = index_named(counters(), name);
}

void mpi_t_pvar_get_info(int index, char* name, int* name_length, int* verbosity,
                         int* variable_class, MPI_Datatype* type, MPI_T_enum* enumeration,
                         char* help, int* help_length, int* bind, int* read_only, int* continuous,
                         int* atomic) {
  const auto guard = enter_tools();
  const counter_value counter = entry_at(counters(), index);
  give_text(counter.name, name, name_length);
  give_text(counter.help, help, help_length);
  give(verbosity, MPI_T_VERBOSITY_TUNER_BASIC);
  give(variable_class, MPI_T_PVAR_CLASS_COUNTER);
  give(type, MPI_UNSIGNED_LONG_LONG);
  give(enumeration, MPI_T_ENUM_NULL);
  give(bind, MPI_T_BIND_NO_OBJECT);
  give(read_only, 0);
  give(continuous, 0);
  give(atomic, 1);
}

void mpi_t_pvar_session_create(MPI_T_pvar_session& session) {
  const auto guard = enter_tools();
  session = variables().sessions.add({});
}

void mpi_t_pvar_session_free(MPI_T_pvar_session& session) {
  const auto guard = enter_tools();
  variables().sessions.remove(session);
}

void mpi_t_pvar_handle_alloc(MPI_T_pvar_session session, int index, void* /*object*/,
                             MPI_T_pvar_handle& handle, int& count) {
  const auto guard = enter_tools();
  handle = variables().sessions.at(session).add(counter_handle(index));
  count = 1;
}

void mpi_t_pvar_handle_free(MPI_T_pvar_session session, MPI_T_pvar_handle& handle) {
  const auto guard = enter_tools();
  variables().sessions.at(session).remove(handle);
}

void mpi_t_pvar_start(MPI_T_pvar_session session, MPI_T_pvar_handle handle) {
  for_counters(session, handle, [](counter_handle& each) { each.start(); });
}

void mpi_t_pvar_stop(MPI_T_pvar_session session, MPI_T_pvar_handle handle) {
  for_counters(session, handle, [](counter_handle& each) { each.stop(); });
}

void mpi_t_pvar_reset(MPI_T_pvar_session session, MPI_T_pvar_handle handle) {
  for_counters(session, handle, [](counter_handle& each) { each.exchange(0); });
}

void mpi_t_pvar_read(MPI_T_pvar_session session, MPI_T_pvar_handle handle, void* buffer) {
  const auto guard = enter_tools();
  give_count(variables().sessions.at(session).at(handle).read(), buffer);
}

void mpi_t_pvar_readreset(MPI_T_pvar_session session, MPI_T_pvar_handle handle, void* buffer) {
  const auto guard = enter_tools();
  give_count(variables().sessions.at(session).at(handle).exchange(0), buffer);
}

void mpi_t_pvar_write(MPI_T_pvar_session session, MPI_T_pvar_handle handle, const void* buffer) {
  const auto guard = enter_tools();
  std::uint64_t value = 0;
  std::memcpy(&value, &required(static_cast<const char*>(buffer), "buf"), sizeof value);
  variables().sessions.at(session).at(handle).exchange(value);
}

}  // namespace onward::mpi
