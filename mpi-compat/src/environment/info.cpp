#include "core/info.hpp"

#include <sys/utsname.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include <fmt/ranges.h>

#include "core/entry.hpp"
#include "core/lifecycle.hpp"
#include "core/text.hpp"

namespace onward::mpi {
namespace {

class info_object final : public object {
 public:
  using handle_type = MPI_Info;
  static constexpr handle_kind kind = handle_kind::info;

  info_entries entries;
};

constexpr std::string_view memory_kinds = "mpi,system";

info_entries& entries_of(MPI_Info info) { return lookup<info_object>(info).entries; }

std::string_view info_key(const char* key) {
  const std::string_view text = text_argument(key, "key");
  if (text.empty() || text.size() >= MPI_MAX_INFO_KEY) {
    fail(MPI_ERR_INFO_KEY, "the key has %zu characters, and must have 1 to %d", text.size(),
         MPI_MAX_INFO_KEY - 1);
  }
  return text;
}

/// Also sets the flag. Requires the critical section.
const std::string* info_value(MPI_Info info, const char* key, int& flag) {
  const std::string* value = entries_of(info).find(info_key(key));
  flag = value != nullptr;
  return value;
}

/// What is known of this process before it joins a job.
info_entries process_facts(std::span<char* const> arguments) {
  info_entries facts;
  const auto set = [&](std::string_view key, std::string_view value) {
    if (!value.empty()) facts.set(key, value.substr(0, MPI_MAX_INFO_VAL - 1));
  };
  set("command", arguments.empty() ? program_invocation_name : arguments.front());
  if (arguments.size() > 1) set("argv", fmt::format("{}", fmt::join(arguments.subspan(1), " ")));
  if (utsname system{}; uname(&system) == 0) {
    set("host", system.nodename);
    set("arch", system.machine);
  }
  std::error_code unreadable;
  set("wdir", std::filesystem::current_path(unreadable).native());
  set("mpi_memory_alloc_kinds", memory_kinds);
  return facts;
}

}  // namespace

const std::string* info_entries::find(std::string_view key) const noexcept {
  for (const entry& candidate : entries_) {
    if (candidate.first == key) return &candidate.second;
  }
  return nullptr;
}

void info_entries::set(std::string_view key, std::string_view value) {
  for (entry& candidate : entries_) {
    if (candidate.first != key) continue;
    candidate.second = value;
    return;
  }
  entries_.emplace_back(key, value);
}

void info_entries::merge(const info_entries& newer) {
  for (const auto& [key, value] : newer.entries_) set(key, value);
}

bool info_entries::erase(std::string_view key) noexcept {
  return std::erase_if(entries_, [&](const entry& e) { return e.first == key; }) != 0;
}

std::optional<long> integer_hint(const std::string& value, int base) {
  char* end = nullptr;
  const long number = std::strtol(value.c_str(), &end, base);
  const std::size_t length = end - value.c_str();
  if (length == 0 || value.find_first_not_of(' ', length) != std::string::npos) return std::nullopt;
  return number;
}

info_entries hints_of(MPI_Info info) {
  if (info == MPI_INFO_NULL) return {};
  const critical_section guard(at_any_level);
  return entries_of(info);
}

MPI_Info publish_info(info_entries entries) {
  const auto info = make_ref<info_object>();
  info->entries = std::move(entries);
  const critical_section guard(at_any_level);
  return publish(info);
}

MPI_Info publish_hints_in_use(const info_entries& given, std::span<const known_hint> known) {
  const auto is_boolean = [](std::string_view text) { return text == "true" || text == "false"; };
  info_entries used;
  const critical_section guard(at_any_level);
  for (const auto& [key, default_value] : known) {
    const std::string* value = given.find(key);
    if (value != nullptr && (!is_boolean(default_value) || is_boolean(*value))) {
      used.set(key, *value);
    } else if (!default_value.empty()) {
      used.set(key, default_value);
    }
  }
  used.set("mpi_memory_alloc_kinds", memory_kinds);
  return publish_info(std::move(used));
}

void define_environment_info() {
  const auto info = make_ref<info_object>();
  info->entries = process_facts({});
  info->entries.set("maxprocs", std::to_string(the_job().world().size()));
  predefine(MPI_INFO_ENV, info);
}

void mpi_info_create_env(int count, char** arguments, MPI_Info& info) {
  info = publish_info(process_facts({arguments, arguments != nullptr ? checked_count(count) : 0}));
}

void mpi_info_create(MPI_Info& handle) { handle = publish_info({}); }

void mpi_info_dup(MPI_Info info, MPI_Info& handle) {
  const critical_section guard(at_any_level);
  handle = publish_info(entries_of(info));
}

void mpi_info_free(MPI_Info& info) {
  const critical_section guard(at_any_level);
  if (lookup<info_object>(info).predefined()) {
    fail(MPI_ERR_INFO, "MPI_INFO_ENV cannot be freed");
  }
  retire<info_object>(info);
}

void mpi_info_set(MPI_Info info, const char* key, const char* value) {
  const std::string_view text = text_argument(value, "value");
  if (text.size() >= MPI_MAX_INFO_VAL) {
    fail(MPI_ERR_INFO_VALUE, "the value has %zu characters, and may have at most %d", text.size(),
         MPI_MAX_INFO_VAL - 1);
  }
  const critical_section guard(at_any_level);
  entries_of(info).set(info_key(key), text);
}

void mpi_info_delete(MPI_Info info, const char* key) {
  const critical_section guard(at_any_level);
  if (!entries_of(info).erase(info_key(key))) fail(MPI_ERR_INFO_NOKEY, "'%s' is not set", key);
}

void mpi_info_get(MPI_Info info, const char* key, int length, char* value, int& flag) {
  if (length < 0) fail(MPI_ERR_ARG, "the length %d is negative", length);
  const critical_section guard(at_any_level);
  if (const std::string* found = info_value(info, key, flag)) {
    copy_text(*found, value, static_cast<std::size_t>(length) + 1, "value");
  }
}

void mpi_info_get_string(MPI_Info info, const char* key, int& size, char* value, int& flag) {
  if (size < 0) fail(MPI_ERR_ARG, "the length %d is negative", size);
  const critical_section guard(at_any_level);
  if (const std::string* found = info_value(info, key, flag)) {
    if (size != 0) copy_text(*found, value, size, "value");
    size = static_cast<int>(found->size()) + 1;
  }
}

void mpi_info_get_valuelen(MPI_Info info, const char* key, int& length, int& flag) {
  const critical_section guard(at_any_level);
  if (const std::string* found = info_value(info, key, flag)) {
    length = static_cast<int>(found->size());
  }
}

void mpi_info_get_nkeys(MPI_Info info, int& count) {
  const critical_section guard(at_any_level);
  count = static_cast<int>(entries_of(info).all().size());
}

void mpi_info_get_nthkey(MPI_Info info, int n, char* key) {
  const critical_section guard(at_any_level);
  const auto& all = entries_of(info).all();
  if (static_cast<std::size_t>(n) >= all.size()) {
    fail(MPI_ERR_ARG, "there is no key %d: the info object has %zu", n, all.size());
  }
  copy_text(all[n].first, key, MPI_MAX_INFO_KEY, "key");
}

}  // namespace onward::mpi
