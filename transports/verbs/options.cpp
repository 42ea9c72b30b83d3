#include "options.hpp"

#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <ctime>

#include <onward/error.hpp>

#include "address.hpp"
#include "observe/settings.hpp"
#include "support/notes.hpp"

namespace onward::detail::verbs {
namespace {

/// The kernel honours the capability only in the first user namespace, whose inode is fixed.
bool exempt_from_lock_limit() noexcept {
  constexpr ino_t first_namespace = 0xeffffffd;
  struct stat own {};
  if (::stat("/proc/self/ns/user", &own) == 0 && own.st_ino != first_namespace) return false;
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  return ::syscall(SYS_capget, &header, sets.data()) == 0 &&
         (sets[0].effective & (1U << CAP_IPC_LOCK)) != 0;
}

/// Raises the soft limit to the hard one, and returns it.
std::size_t lockable_memory() noexcept {
  rlimit limit{};
  if (exempt_from_lock_limit() || ::getrlimit(RLIMIT_MEMLOCK, &limit) != 0) return SIZE_MAX;
  const rlimit raised{limit.rlim_max, limit.rlim_max};
  return ::setrlimit(RLIMIT_MEMLOCK, &raised) == 0 ? limit.rlim_max : limit.rlim_cur;
}

port_name parse_port(const std::string& text) {
  const std::size_t colon = text.find(':');
  port_name name{text.substr(0, colon)};
  if (colon == std::string::npos) return name;
  const char* end = text.data() + text.size();
  const auto [stop, failure] = std::from_chars(text.data() + colon + 1, end, name.number);
  if (failure != std::errc{} || stop != end || name.number == 0) {
    throw error(errc::invalid_argument, "settings", error::no_peer,
                "ONWARD_VERBS_DEVICE has \"" + text +
                    "\"; give devices, each perhaps with a port, as in mlx5_0,mlx5_1:2");
  }
  return name;
}

std::optional<std::uint16_t> parse_partition(const std::string& text) {
  if (text.empty()) return std::nullopt;
  const bool prefixed = text.starts_with("0x") || text.starts_with("0X");
  const char* end = text.data() + text.size();
  std::uint16_t key = 0;
  const auto [stop, failure] = std::from_chars(text.data() + (prefixed ? 2 : 0), end, key, 16);
  if (failure != std::errc{} || stop != end || (key & ~full_member) == 0) {
    throw error(
        errc::invalid_argument, "settings", error::no_peer,
        "ONWARD_VERBS_PKEY is \"" + text + "\"; give a partition key in hexadecimal, as in 0x8001");
  }
  return key;
}

/// Strict ordering costs AMD's processors much of the bus's bandwidth, and others little.
bool gains_by_relaxed_ordering() noexcept {
#ifdef __x86_64__
  return __builtin_cpu_is("amd");
#else
  return false;
#endif
}

}  // namespace

duration coarse_time() noexcept {
  timespec now{};
  ::clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return duration(now.tv_sec * 1000 + now.tv_nsec / 1'000'000);
}

options options::from_settings() {
  const auto narrow = [](std::uint64_t value) {
    return static_cast<std::uint32_t>(std::min<std::uint64_t>(value, UINT32_MAX));
  };
  options chosen;
  for (const std::string& text : setting_list("ONWARD_VERBS_DEVICE")) {
    chosen.ports.push_back(parse_port(text));
  }
  if (const auto index = setting_number("ONWARD_VERBS_GID")) chosen.gid_index = narrow(*index);
  if (const auto size = setting_number("ONWARD_VERBS_MAX_INLINE"))
    chosen.max_inline = narrow(*size);
  chosen.partition = parse_partition(setting_text("ONWARD_VERBS_PKEY"));
  chosen.service_level = static_cast<std::uint8_t>(*setting_number("ONWARD_VERBS_SERVICE_LEVEL"));
  chosen.traffic_class = static_cast<std::uint8_t>(*setting_number("ONWARD_VERBS_TRAFFIC_CLASS"));
  chosen.mtu = *setting_number("ONWARD_VERBS_MTU");
  if (const std::string shared = setting_text("ONWARD_VERBS_SHARED_QUEUE"); shared != "auto") {
    chosen.shared_queue = shared == "always";
  }
  chosen.relaxed_ordering = gains_by_relaxed_ordering();
  chosen.cache = setting_flag("ONWARD_VERBS_CACHE");
  chosen.note = detail::note;

  const auto memory = static_cast<std::size_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE));
  chosen.pin_limit = setting_number("ONWARD_VERBS_PIN_LIMIT").value_or(memory / 4);
  if (const std::size_t lockable = lockable_memory(); lockable < chosen.pin_limit) {
    chosen.pin_limit = lockable;
    chosen.pin_limit_name = "ulimit -l";
  }
  return chosen;
}

std::string size_text(std::size_t size) {
  constexpr std::size_t kib = 1024;
  constexpr std::size_t mib = kib * kib;
  if (size < kib) return std::to_string(size) + " bytes";
  if (size < 16 * mib && size % mib != 0) return std::to_string((size + kib - 1) / kib) + " KiB";
  return std::to_string((size + mib - 1) / mib) + " MiB";
}

}  // namespace onward::detail::verbs
