// Stands in for the transport in a build without libfabric's headers.

#include "ofi/ofi.hpp"

namespace onward::detail {

constexpr const char* built_without_ofi =
    "Onward was built without libfabric; install its headers (Debian: libfabric-dev) and rebuild";

opening open_ofi(const open_request& request) {
  request.peers.publish("ofi", {});
  return {nullptr, built_without_ofi};
}

ofi_report probe_ofi() { return {.facts = {built_without_ofi}, .problems = {}}; }

}  // namespace onward::detail
