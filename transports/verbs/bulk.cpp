// Bulk transfers that the sender writes. A notice follows on the same queue pair, which cannot
// overtake the writes.

#include <algorithm>

#include "connection.hpp"

namespace onward::detail::verbs {

std::optional<region_token> connection::expose(std::uint64_t transfer,
                                               std::span<std::byte> destination) noexcept {
  if (phase_ != phase::open || !device_.cache().pays_for(destination)) return std::nullopt;
  registration_cache::lease pinned = device_.pin(destination, rights::destination);
  if (!pinned) return std::nullopt;
  const region_token token{reinterpret_cast<std::uintptr_t>(destination.data()),
                           pinned.as<memory_region>().handle->rkey};
  exposed_.insert_or_assign(transfer, std::move(pinned));
  return token;
}

void connection::conceal(std::uint64_t transfer, const region_token& /*token*/) noexcept {
  exposed_.erase(transfer);
}

bool connection::start_bulk(std::uint64_t local, std::uint64_t remote, const region_token& token,
                            bytes source) noexcept {
  if (phase_ != phase::open) return false;
  registration_cache::lease pinned = device_.pin(source, rights::source);
  if (!pinned) return false;
  bulk_.push_back({local, remote, token, source, std::move(pinned)});
  settle();
  return true;
}

bool connection::add_bulk(bulk_transfer& transfer) noexcept {
  while (!transfer.unposted.empty()) {
    if (!sends_.has_room() || writes_under_way_ == most_pieces_under_way) {
      return false;
    }
    const std::size_t size = std::min(device_.where().piece_size(), transfer.unposted.size());
    work_request& request = sends_.next();
    request.segment = {reinterpret_cast<std::uintptr_t>(transfer.unposted.data()),
                       static_cast<std::uint32_t>(size),
                       transfer.source.as<memory_region>().handle->lkey};
    request.verb.wr.rdma = {transfer.destination[0],
                            static_cast<std::uint32_t>(transfer.destination[1])};
    // Signalled, or Soft-iWARP may lend the pages to a socket that reads them after the notice.
    sends_.add(IBV_WR_RDMA_WRITE, IBV_SEND_SIGNALED, work_id::purpose::write);
    ++writes_under_way_;
    transfer.unposted = transfer.unposted.subspan(size);
    transfer.destination[0] += size;
  }
  return add_number(message_kind::notice, transfer.remote);
}

void connection::on_notice_sent() noexcept {
  const std::uint64_t local = bulk_.front().local;
  bulk_.pop_front();
  --bulk_posted_;
  context_.sink->on_bulk_sent(peer_id{peer_}, local);
}

void connection::on_notice(std::uint64_t transfer) noexcept {
  if (!exposed_.contains(transfer)) return fail("it announced a transfer that was never offered");
  context_.sink->on_bulk_received(peer_id{peer_}, transfer);
}

}  // namespace onward::detail::verbs
