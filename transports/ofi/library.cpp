#include "ofi/library.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include <fmt/format.h>

namespace onward::detail::ofi {
namespace {

constexpr const char* library_name = "libfabric.so.1";

bool is_zero(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && std::string_view(value) == "0";
}

/// The PSM libraries, which libfabric may link, take over these signals as they load.
void* load_keeping_signals() {
  constexpr std::array signals{SIGSEGV, SIGBUS, SIGILL, SIGABRT, SIGINT, SIGTERM};
  std::array<struct sigaction, signals.size()> actions{};
  for (std::size_t i = 0; i != signals.size(); ++i) ::sigaction(signals[i], nullptr, &actions[i]);
  void* handle = ::dlopen(library_name, RTLD_NOW | RTLD_LOCAL);
  for (std::size_t i = 0; i != signals.size(); ++i) ::sigaction(signals[i], &actions[i], nullptr);
  return handle;
}

/// With a queue for each connection, ofi_rxm takes 2 MiB for each peer. It also crashes if a
/// connection closes, at either end, with a message unread: it posts that buffer again on what it
/// has just freed. Its own credit messages come unannounced, so no handshake could prevent that.
/// A shared queue outlives every connection.
void share_rxm_receives() {
  constexpr const char* shared = "FI_OFI_RXM_USE_SRX";
  if (std::getenv(shared) != nullptr) return;
  ::setenv(shared, "1", 0);
  // Its pool grows by 1,024 buffers, and must have some left for unexpected messages.
  ::setenv("FI_OFI_RXM_MSG_RX_SIZE", "512", 0);
}

/// When a socket is full, the tcp provider would copy a send aside and call it complete. Returns
/// whether that is sure to be off: a libfabric that is loaded already may have read its variables.
bool switch_off_tcp_staging() {
  constexpr const char* size = "FI_TCP_STAGING_SBUF_SIZE";
  if (::dlopen(library_name, RTLD_LAZY | RTLD_NOLOAD) != nullptr) return false;
  ::setenv(size, "0", 0);
  return is_zero(size);
}

template <class Function>
void bind_entry(void* handle, Function*& entry, const char* symbol) {
  entry = reinterpret_cast<Function*>(::dlsym(handle, symbol));
  if (entry == nullptr) {
    throw unusable(fmt::format("{} lacks {}; reinstall it", library_name, symbol));
  }
}

}  // namespace

const library& load_library() {
  static const library loaded = [] {
    // By default the providers' cache patches the C library's allocator. Onward's takes its place,
    // except on cxi, which looks every buffer up in its own.
    constexpr const char* cache_size = "FI_MR_CACHE_MAX_COUNT";
    if (::access("/sys/class/cxi", F_OK) == 0) {
      ::setenv("FI_MR_CACHE_MONITOR", "userfaultfd", 0);
    } else {
      ::setenv(cache_size, "0", 0);
    }
    share_rxm_receives();
    library api{};
    api.caches_registrations = !is_zero(cache_size);
    api.stages_tcp_sends = !switch_off_tcp_staging();
    void* handle = load_keeping_signals();
    if (handle == nullptr) {
      throw unusable(fmt::format(
          "{}; install libfabric (Debian: libfabric1), or add its directory to LD_LIBRARY_PATH",
          ::dlerror()));
    }
    bind_entry(handle, api.version, "fi_version");
    bind_entry(handle, api.getinfo, "fi_getinfo");
    bind_entry(handle, api.dupinfo, "fi_dupinfo");
    bind_entry(handle, api.freeinfo, "fi_freeinfo");
    bind_entry(handle, api.fabric, "fi_fabric");
    bind_entry(handle, api.strerror, "fi_strerror");
    return api;
  }();
  return loaded;
}

std::string error_text(long code) {
  return load_library().strerror(static_cast<int>(std::abs(code)));
}

void check(long result, std::string_view call) {
  if (result == 0) return;
  const char* cure = result == -FI_ENOMEM   ? "is ulimit -l too low?"
                     : result == -FI_EMFILE ? "raise ulimit -n"
                                            : "FI_LOG_LEVEL=warn may tell why";
  throw unusable(fmt::format("{} failed: {} ({})", call, error_text(result), cure));
}

}  // namespace onward::detail::ofi
