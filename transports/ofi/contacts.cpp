#include "ofi/contacts.hpp"

#include <sodium.h>

#include <algorithm>
#include <cstring>

#include <fmt/format.h>

#include "ofi/wire.hpp"

namespace onward::detail::ofi {

contacts::contacts(endpoint& port, const directory& peers, std::size_t packet_size)
    : port_(port), peers_(peers), own_{0, packet_size} {
  randombytes_buf(&own_.password, sizeof own_.password);
  const fi_info& info = *port.kind().info;
  dialect_ = fmt::format("{} (protocol {}.{}, address format {}, packet format {})",
                         port.kind().provider(), info.ep_attr->protocol,
                         info.ep_attr->protocol_version, info.addr_format, wire_version);
  own_address_.assign(reinterpret_cast<const char*>(&own_), sizeof own_);
  own_address_ += dialect_ + '\0' + port.name();
}

const contact& contacts::find(peer_id peer) {
  if (const auto found = known_.find(peer); found != known_.end()) return found->second;
  const std::string address =
      peer == peers_.self() ? own_address_ : peers_.address_of(peer, address_key);
  const std::size_t end = address.find('\0', sizeof(preamble));
  if (end == std::string::npos) throw unusable(peers_.describe(peer) + " does not use libfabric");
  const std::string dialect = address.substr(sizeof(preamble), end - sizeof(preamble));
  if (dialect != dialect_) {
    throw unusable(
        fmt::format("{} uses the provider {}, and this rank {}; give every rank the same "
                    "libfabric and FI_PROVIDER",
                    peers_.describe(peer), dialect, dialect_));
  }
  preamble theirs{};
  std::memcpy(&theirs, address.data(), sizeof theirs);
  const contact fresh{port_.insert(address.substr(end + 1)), theirs.password,
                      std::min(theirs.packet_size, own_.packet_size)};
  return known_.emplace(peer, fresh).first->second;
}

}  // namespace onward::detail::ofi
