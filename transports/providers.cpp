// The one place that names every transport.

#include "shm/shm.hpp"
#include "tcp/tcp.hpp"
#include "transport/provider.hpp"
#include "verbs/verbs.hpp"

namespace onward::detail {

std::span<const provider> all_providers() noexcept {
  static constexpr provider best_first[] = {
      {"shm", false, open_shm},
      {"verbs", true, open_verbs},
      {"tcp", true, open_tcp},
  };
  return best_first;
}

}  // namespace onward::detail
