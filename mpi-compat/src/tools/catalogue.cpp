// Starting the tool interface, and its categories. Onward has no enumerations and raises no events.

#include <algorithm>
#include <numeric>

#include <onward/observe.hpp>

#include "core/text.hpp"
#include "tools/tools.hpp"

namespace onward::mpi {
namespace {

std::mutex tools_mutex;
int tool_users = 0;

struct tool_category {
  std::string_view name;
  std::string_view help;
  std::size_t cvars;
  std::size_t pvars;
};

std::vector<tool_category> tool_categories() {
  return {{"settings", "The ONWARD_ environment variables", settings().size(), 0},
          {"counters", "How often this process has taken each path", 0, counters().size()}};
}

void give_indices(std::size_t count, int room, int* indices) {
  const std::span all = array_argument(indices, std::min<MPI_Count>(room, count), "indices");
  std::iota(all.begin(), all.end(), 0);
}

[[noreturn]] void fail_as_absent(int code) {
  const auto guard = enter_tools();
  fail(code, "there are none of these");
}

}  // namespace

std::unique_lock<std::mutex> enter_tools() {
  std::unique_lock guard(tools_mutex);
  if (tool_users == 0) fail(MPI_T_ERR_NOT_INITIALIZED, "call MPI_T_init_thread first");
  return guard;
}

void give_text(std::string_view text, char* result, int* length) {
  if (length == nullptr) return;
  const bool has_room = result != nullptr && *length > 0;
  *length =
      1 + (has_room ? copy_text(text, result, *length, "text") : static_cast<int>(text.size()));
}

void mpi_t_init_thread(int wanted, int* provided) {
  const std::lock_guard guard(tools_mutex);
  ++tool_users;
  give(provided, wanted);
}

void mpi_t_finalize() {
  const auto guard = enter_tools();
  --tool_users;
}

void mpi_t_category_get_num(int& count) {
  const auto guard = enter_tools();
  count = static_cast<int>(tool_categories().size());
}

void mpi_t_category_get_index(const char* name, int& index) {
  const auto guard = enter_tools();
  index = index_named(tool_categories(), name);
}

void mpi_t_category_get_info(int index, char* name, int* name_length, char* help, int* help_length,
                             int* cvars, int* pvars, int* categories) {
  const auto guard = enter_tools();
  const tool_category category = entry_at(tool_categories(), index);
  give_text(category.name, name, name_length);
  give_text(category.help, help, help_length);
  give(cvars, category.cvars);
  give(pvars, category.pvars);
  give(categories, 0);
}

void mpi_t_category_get_cvars(int index, int room, int* indices) {
  const auto guard = enter_tools();
  give_indices(entry_at(tool_categories(), index).cvars, room, indices);
}

void mpi_t_category_get_pvars(int index, int room, int* indices) {
  const auto guard = enter_tools();
  give_indices(entry_at(tool_categories(), index).pvars, room, indices);
}

void mpi_t_category_get_num_events(int index, int& count) {
  const auto guard = enter_tools();
  entry_at(tool_categories(), index);
  count = 0;
}

/// The events or the categories within a category.
void mpi_t_empty_list(int index, int /*room*/, int* /*indices*/) {
  const auto guard = enter_tools();
  entry_at(tool_categories(), index);
}

/// The number of events, of their sources, or of changes to the categories.
void mpi_t_zero(int& count) {
  const auto guard = enter_tools();
  count = 0;
}

void mpi_t_no_such_index(const auto&... /*arguments*/) { fail_as_absent(MPI_T_ERR_INVALID_INDEX); }
void mpi_t_no_such_name(const auto&... /*arguments*/) { fail_as_absent(MPI_T_ERR_INVALID_NAME); }
void mpi_t_no_such_handle(const auto&... /*arguments*/) {
  fail_as_absent(MPI_T_ERR_INVALID_HANDLE);
}

}  // namespace onward::mpi
