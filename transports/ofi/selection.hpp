// What libfabric offers on this host, and the choice among it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ofi/library.hpp"
#include "process/job_map.hpp"

namespace onward::detail::ofi {

/// One provider on one device or interface.
struct offer {
  owned<fi_info> info;

  /// As in "verbs;ofi_rxm".
  [[nodiscard]] std::string_view provider() const noexcept { return info->fabric_attr->prov_name; }
  [[nodiscard]] std::string_view device() const noexcept { return info->domain_attr->name; }
  /// Whether it drives an adapter, rather than the kernel's sockets.
  [[nodiscard]] bool is_hardware() const noexcept;
  /// Whether a completion may come while this process could still owe a retransmission, whatever
  /// was asked for. Onward then acknowledges packets itself, and uses no remote memory.
  [[nodiscard]] bool completes_early() const noexcept;
  /// Whether a send may finish once the kernel has its last byte, as on Onward's own TCP. The
  /// kernel then delivers it without this process.
  [[nodiscard]] bool commits_in_kernel() const noexcept;
  /// Whether every arrival turns its descriptor readable, if it has one.
  [[nodiscard]] bool wakes_reliably() const noexcept;
  [[nodiscard]] bool has_rma() const noexcept;
  /// Whether the adapter does its atomics. Others are the target processor's, one word for each
  /// message, and Onward's own messages do better.
  [[nodiscard]] bool offloads_atomics() const noexcept { return provider() == "cxi"; }
  /// Whether registering memory pins it.
  [[nodiscard]] bool pins() const noexcept;
};

/// Whether there may be a provider for real hardware. It does not load libfabric.
bool hardware_is_likely();

/// Every offer of reliable datagrams between hosts that FI_PROVIDER and its like allow, in
/// libfabric's order. Throws `unusable`.
std::vector<offer> find_offers();

/// The offer for one rank of this job. Throws `unusable` if there is none.
offer choose_offer(std::vector<offer> offers, const job_map& job, bool hardware_only);

}  // namespace onward::detail::ofi
