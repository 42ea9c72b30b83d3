// Bulk transfers that the receiver reads. A long one is striped over two rails, if the host has
// adapters to spare. The second stripe is only a help: if it fails, the first rail reads it again.

#include <bit>

#include "connection.hpp"

namespace onward::detail::verbs {
namespace {

/// Below this, a second registration and a second completion cost more than half the wire time.
constexpr std::size_t least_striped = std::size_t{512} << 10;

struct token_fields {
  std::uint64_t address;
  std::uint64_t first_stripe;  // Its size: all of the source, unless the partner has a key too.
  std::array<std::uint32_t, 2> keys;
};

remote_access read_of(const token_fields& source, std::size_t stripe, std::size_t offset,
                      std::span<std::byte> into) noexcept {
  return {.what = remote_access::verb::get,
          .outcome = remote_access::state::done,
          .key = {source.address, source.keys[stripe]},
          .offset = offset,
          .local = into};
}

}  // namespace

/// The first call starts to connect it, so the first long message of a pair is not striped.
connection* connection::partner_for(std::size_t size) noexcept {
  if (size < least_striped || !context_.find_partner) return nullptr;
  if (partner_ == nullptr) partner_ = context_.find_partner(peer_);
  const bool able =
      partner_ != nullptr && partner_->phase_ == phase::open && partner_->read_depth() != 0;
  return able ? partner_ : nullptr;
}

std::optional<source_token> connection::lend(std::uint64_t transfer, bytes source) noexcept {
  if (!can_add(message_kind::frame, max_overhead + sizeof(source_token)) || read_depth() == 0 ||
      !device_.cache().pays_for(source)) {
    return std::nullopt;
  }
  const std::optional<std::uint32_t> key = pin_loan(transfer, source);
  if (!key) return std::nullopt;
  token_fields fields{reinterpret_cast<std::uintptr_t>(source.data()), source.size(), {*key, 0}};
  if (connection* partner = partner_for(source.size())) {
    const std::size_t half = source.size() / 2 / 4096 * 4096;
    if (const auto second = partner->pin_loan(transfer, source.subspan(half))) {
      fields.first_stripe = half;
      fields.keys[1] = *second;
    }
  }
  return std::bit_cast<source_token>(fields);
}

/// A loan lasts until its receive is posted, which may be never. So loans get only a part of what
/// can be pinned, and further messages are written once they have their match.
std::optional<std::uint32_t> connection::pin_loan(std::uint64_t transfer, bytes source) noexcept {
  const registration_cache::limits limits = device_.cache_limits();
  if (context_.loans >= limits.count / 4 ||
      context_.lent_bytes + source.size() > limits.bytes / 4) {
    return std::nullopt;
  }
  registration_cache::lease pinned = device_.cache().acquire(source, rights::source);
  if (!pinned) return std::nullopt;
  const std::uint32_t key = pinned.as<memory_region>().handle->rkey;
  loans_.emplace(transfer, lent_source{std::move(pinned), source.size()});
  ++context_.loans;
  context_.lent_bytes += source.size();
  return key;
}

void connection::end_loan(std::uint64_t transfer) noexcept {
  for (connection* each : {this, partner_}) {
    if (each == nullptr) continue;
    if (const auto ended = each->loans_.extract(transfer)) {
      --each->context_.loans;
      each->context_.lent_bytes -= ended.mapped().size;
    }
  }
}

bool connection::start_read(std::uint64_t transfer, const source_token& token,
                            std::span<std::byte> destination) noexcept {
  if (phase_ != phase::open || read_depth() == 0 || !device_.cache().pays_for(destination)) {
    return false;
  }
  const auto source = std::bit_cast<token_fields>(token);
  connection* partner =
      source.first_stripe < destination.size() ? partner_for(destination.size()) : nullptr;
  registration_cache::lease second;
  if (partner != nullptr) {
    second = partner->device_.cache().acquire(destination.subspan(source.first_stripe),
                                              rights::destination);
  }
  const std::size_t split = second ? source.first_stripe : destination.size();
  registration_cache::lease first =
      device_.cache().acquire(destination.first(split), rights::destination);
  if (!first) return false;

  bulk_read& read =
      reads_.emplace_back(bulk_read{transfer,
                                    {read_of(source, 0, 0, destination.first(split)),
                                     read_of(source, 1, split, destination.subspan(split))}});
  accesses_.push(read.stripes[0], std::move(first));
  settle();
  if (second) {
    partner->accesses_.push(read.stripes[1], std::move(second));
    partner->settle();
  }
  return true;
}

/// Returns whether any has ended.
bool connection::report_reads() noexcept {
  using enum remote_access::state;
  bool any = false;
  while (phase_ == phase::open && !reads_.empty()) {
    auto& [first, second] = reads_.front().stripes;
    if (second.outcome == failed) {
      second.key = first.key;
      accesses_.push(second);
      settle();
    }
    if (first.outcome != done || second.outcome != done) break;
    const std::uint64_t transfer = reads_.front().transfer;
    reads_.pop_front();
    context_.sink->on_bulk_received(peer_id{peer_}, transfer);
    any = true;
  }
  return any;
}

}  // namespace onward::detail::verbs
