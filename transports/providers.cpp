// The one place that names every transport.

#include "observe/settings.hpp"
#include "ofi/ofi.hpp"
#include "shm/shm.hpp"
#include "tcp/tcp.hpp"
#include "transport/provider.hpp"
#include "verbs/verbs.hpp"

namespace onward::detail {

std::span<const provider> all_providers() noexcept {
  constexpr provider over_shm{"shm", false, open_shm};
  constexpr provider over_verbs{"verbs", true, open_verbs};
  constexpr provider over_ofi{"ofi", true, open_ofi};
  constexpr provider over_tcp{"tcp", true, open_tcp};
  static constexpr provider best_first[] = {over_shm, over_verbs, over_ofi, over_tcp};
  static constexpr provider ofi_first[] = {over_shm, over_ofi, over_verbs, over_tcp};
  return setting_flag("ONWARD_PREFER_OFI") ? ofi_first : best_first;
}

}  // namespace onward::detail
