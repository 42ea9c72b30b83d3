#include "ofi/link.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include <fmt/format.h>

namespace onward::detail::ofi {
namespace {

/// How many packets may be on their way to one peer.
constexpr std::size_t packet_window = 32;

constexpr const char* malformed_packet = "it sent a malformed packet";

/// A provider over sockets would drop the connection at a protected page, and registering does not
/// find one there. So each page is touched first, and faults in its own rank as in a plain copy.
template <class Byte, class Touch>
void touch_pages(std::span<Byte> memory, Touch touch) noexcept {
  constexpr std::size_t smallest_page = 4096;
  for (std::size_t at = 0; at < memory.size(); at += smallest_page) touch(memory[at]);
  if (!memory.empty()) touch(memory.back());
}

bytes query_bytes() noexcept {
  static constexpr record_header query{record_kind::query, 0, 0};
  return std::as_bytes(std::span(&query, 1));
}

constexpr bool precedes(std::uint32_t a, std::uint32_t b) noexcept {
  return static_cast<std::int32_t>(a - b) < 0;
}

}  // namespace

link::link(link_context& context, peer_id peer, const contact& remote) noexcept
    : context_(context),
      peer_(peer),
      remote_(remote),
      acknowledges_each_(context.port.kind().completes_early()) {
  max_body = remote.packet_size - sizeof(packet_header) - sizeof(record_header) - max_head_size;
  chunk_size = max_body / 64 * 64;
}

void link::enlist() noexcept {
  if (!linked()) context_.unsettled.push_back(*this);
  context_.on_work();
}

// Sending.

send_result link::try_send(bytes head, const frame_body& body, urgency when) noexcept {
  if (state_ != phase::open) return send_result::failed;
  packet* carrier = append(record_kind::frame, head, body);
  if (carrier != nullptr) ++carrier->frames;
  post_queued(when == urgency::burst ? 1 : 0);
  enlist();
  return carrier != nullptr ? send_result::queued : send_result::full;
}

/// Returns the packet that has taken the record, or null if there is no room.
packet* link::append(record_kind kind, bytes head, const frame_body& body) noexcept {
  const record_header record{kind, static_cast<std::uint16_t>(head.size()),
                             static_cast<std::uint32_t>(body.size)};
  const std::size_t size = sizeof record + head.size() + body.size;
  packet* last = posted_ != queue_.size() ? queue_[queue_.size() - 1] : nullptr;
  if (last == nullptr || last->size + size > remote_.packet_size) {
    last = queue_.size() <= packet_window ? begin_packet(next_sequence(), queue_.empty()) : nullptr;
    if (last == nullptr) return nullptr;
    queue_.push(last);
  }
  std::byte* place = last->data + last->size;
  std::memcpy(place, &record, sizeof record);
  body.copy_to(std::ranges::copy(head, place + sizeof record).out);
  last->size += size;
  used_ = true;
  return last;
}

packet* link::begin_packet(std::uint32_t sequence, bool essential) noexcept {
  packet* fresh = context_.pool.take(*this, essential);
  if (fresh == nullptr) return nullptr;
  const packet_header header{remote_.password, index_of(context_.self), sequence};
  std::memcpy(fresh->data, &header, sizeof header);
  fresh->size = sizeof header;
  return fresh;
}

bool link::post(packet& filled) noexcept {
  const long result = context_.port.send(filled, remote_.address);
  if (result != 0 && result != -FI_EAGAIN) fail("fi_sendmsg failed: " + error_text(result));
  return result == 0;
}

/// Leaves the last `keep` packets open for more records. Returns whether it posted any.
bool link::post_queued(std::size_t keep) noexcept {
  const std::size_t before = posted_;
  while (posted_ + keep < queue_.size() && posted_ < packet_window &&
         precedes(committed_ + static_cast<std::uint32_t>(posted_), acknowledged_ + packet_reach) &&
         post(*queue_[posted_])) {
    ++posted_;
  }
  return posted_ != before;
}

bool link::post_unnumbered(std::uint32_t count, bytes records) noexcept {
  packet* lone = begin_packet(count, true);
  if (lone == nullptr) return false;
  lone->numbered = false;
  std::ranges::copy(records, lone->data + lone->size);
  lone->size += records.size();
  if (!post(*lone)) {
    context_.pool.give_back(*lone);
    return false;
  }
  ++unnumbered_in_flight_;
  return true;
}

void link::acknowledge() noexcept {
  if (!post_unnumbered(received_, {})) return;
  owes_acknowledgement_ = false;
  reported_ = received_;
}

void link::on_finished(packet& done) noexcept {
  if (done.error != 0) {
    fail(fmt::format("a send on libfabric's {} ended with \"{}\"", context_.port.kind().provider(),
                     error_text(done.error)));
  }
  done.in_flight = false;
  if (!done.numbered) --unnumbered_in_flight_;
  if (!done.numbered || state_ == phase::ended) return context_.pool.give_back(done);
  commit();
}

void link::commit() noexcept {
  std::size_t frames = 0;
  while (posted_ != 0 && !queue_.front()->in_flight && queue_.front()->error == 0 &&
         (!acknowledges_each_ || precedes(committed_, acknowledged_))) {
    packet& oldest = *queue_.pop();
    frames += oldest.frames;
    context_.pool.give_back(oldest);
    --posted_;
    ++committed_;
  }
  if (frames != 0) context_.sink->on_committed(peer_, frames);
}

bool link::settle() noexcept {
  if (owes_acknowledgement_) acknowledge();
  bool any = !bulks_.empty() && advance_bulk();
  if (state_ == phase::ended) unlink();
  if (state_ != phase::open) return any;
  if (leaving_ && !said_goodbye_) said_goodbye_ = append(record_kind::goodbye, {}, {}) != nullptr;
  any |= post_queued(0);
  const bool settled = state_ == phase::open && posted_ == queue_.size() && bulks_.empty() &&
                       !owes_acknowledgement_ && leaving_ == said_goodbye_;
  if (settled) unlink();
  return any;
}

// Receiving.

void link::on_packet(std::uint32_t sequence, bytes records) noexcept {
  if (state_ == phase::ended) return;
  used_ = true;
  if (records.empty()) {
    if (precedes(acknowledged_, sequence)) acknowledged_ = sequence;
    follow_ups_ = 0;
    return commit();
  }
  if (std::ranges::equal(records, query_bytes())) {
    if (!precedes(received_, sequence)) return owe_acknowledgement();
    return fail("its connection on libfabric's tcp broke, and lost packets; check the network");
  }
  if (sequence != received_) {
    if (!precedes(sequence, reported_ + packet_reach)) return fail(malformed_packet);
    if (precedes(received_, sequence)) early_[sequence].assign(records.begin(), records.end());
    return;
  }
  ++received_;
  deliver(records);
  while (!early_.empty()) {
    const auto held = early_.extract(received_);
    if (held.empty()) break;
    ++received_;
    deliver(held.mapped());
  }
  if (acknowledges_each_ || received_ - reported_ >= packet_reach / 2) owe_acknowledgement();
}

void link::owe_acknowledgement() noexcept {
  if (state_ != phase::open) return;
  owes_acknowledgement_ = true;
  enlist();
}

void link::deliver(bytes records) noexcept {
  while (!records.empty() && state_ != phase::ended) {
    record_header record{};
    std::memcpy(&record, records.data(), std::min(sizeof record, records.size()));
    const std::size_t size = sizeof record + record.head_size + record.body_size;
    if (size > records.size()) return fail(malformed_packet);
    const bytes head = records.subspan(sizeof record, record.head_size);
    std::uint64_t transfer = 0;
    if (record.kind == record_kind::frame) {
      context_.sink->on_frame(peer_, head, records.first(size).last(record.body_size));
    } else if (record.kind == record_kind::notice && head.size() == sizeof transfer) {
      std::memcpy(&transfer, head.data(), sizeof transfer);
      context_.sink->on_bulk_received(peer_, transfer);
    } else if (record.kind == record_kind::goodbye) {
      heard_goodbye_ = true;
    } else {
      return fail(malformed_packet);
    }
    records = records.subspan(size);
  }
}

// Bulk transfers.

std::optional<region_token> link::expose(std::uint64_t transfer,
                                         std::span<std::byte> destination) noexcept {
  const offer& kind = context_.port.kind();
  registration_cache& cache = context_.memory.cache();
  const bool pays = kind.pins() ? cache.pays_for(destination) : destination.size() > 2 * max_body;
  if (state_ != phase::open || !kind.has_rma() || !pays) return std::nullopt;
  if (!kind.pins()) touch_pages(destination, [](volatile std::byte& one) { one = std::byte{}; });
  registration_cache::lease registered = cache.acquire(destination, rights::destination);
  if (!registered) return std::nullopt;
  const region_token token = registered.as<region>().key_for(destination.data());
  exposed_.emplace(transfer, std::move(registered));
  return token;
}

void link::conceal(std::uint64_t transfer, const region_token& /*token*/) noexcept {
  exposed_.erase(transfer);
}

bool link::start_bulk(std::uint64_t local, std::uint64_t remote, const region_token& token,
                      bytes source) noexcept {
  const offer& kind = context_.port.kind();
  if (state_ != phase::open || !kind.has_rma()) return false;
  if (!kind.pins()) touch_pages(source, [](const volatile std::byte& one) { return one; });
  remote_access& write = bulks_.emplace_back(bulk{{}, local, remote, {}}).write;
  write.peer = peer_;
  write.key = token;
  write.local = {const_cast<std::byte*>(source.data()), source.size()};
  context_.memory.start(write);
  if (write.outcome == remote_access::state::refused) {
    bulks_.pop_back();
    return false;
  }
  enlist();
  return true;
}

/// Transfers are seen to in the order of their starts, so a poll's cost does not grow with them.
bool link::advance_bulk() noexcept {
  bool any = false;
  while (!bulks_.empty() && bulks_.front().notice_packet &&
         precedes(*bulks_.front().notice_packet, committed_)) {
    const std::uint64_t sent = bulks_.front().local;
    bulks_.pop_front();
    context_.sink->on_bulk_sent(peer_, sent);
    any = true;
  }
  for (bulk& each : bulks_) {
    if (each.notice_packet) continue;
    if (each.write.outcome == remote_access::state::failed) {
      fail(fmt::format("a write on libfabric's {} failed", context_.port.kind().provider()));
    }
    if (each.write.outcome != remote_access::state::done ||
        append(record_kind::notice, std::as_bytes(std::span(&each.remote, 1)), {}) == nullptr) {
      break;
    }
    each.notice_packet = next_sequence() - 1;
    any = true;
  }
  return any;
}

// Ending.

void link::fail(const std::string& cause) noexcept {
  if (state_ != phase::open) return;
  state_ = phase::failing;
  failure_ = cause;
  enlist();
}

void link::report_failure() noexcept {
  sever();
  if (!leaving_ && !heard_goodbye_) context_.sink->on_failure(peer_, failure_);
}

void link::sever() noexcept {
  if (std::exchange(state_, phase::ended) == phase::ended) return;
  context_.memory.abandon(peer_);
  bulks_.clear();
  if (!exposed_.empty()) context_.port.drain();
  // The peer may only be cut off, and it knows these keys.
  for (auto& [transfer, registered] : exposed_) registered.revoke();
  exposed_.clear();
  while (!queue_.empty()) {
    if (packet* unsent = queue_.pop(); !unsent->in_flight) context_.pool.give_back(*unsent);
  }
  posted_ = 0;
  early_.clear();
  owes_acknowledgement_ = false;
}

// A rank that closed its endpoint at once would fail the sends of a peer that is still in the
// fence.
void link::say_goodbye() noexcept {
  if (!used_ || state_ != phase::open || std::exchange(leaving_, true)) return;
  enlist();
}

bool link::closed() const noexcept {
  return !used_ || state_ == phase::ended ||
         (heard_goodbye_ && said_goodbye_ && queue_.empty() && !owes_acknowledgement_ &&
          unnumbered_in_flight_ == 0);
}

// The provider replaces a broken connection without a word, if no send is pending on it. The query
// then shows the peer the gap. A stopped peer gets ever fewer, so that they do not pile up.
void link::follow_up() noexcept {
  if (state_ != phase::open || leaving_ || heard_goodbye_) return;
  if (first_unconfirmed() == committed_) return;
  if (!std::has_single_bit(follow_ups_ + 1) || post_unnumbered(committed_, query_bytes()))
    ++follow_ups_;
}

bool link::is_stuck() noexcept {
  const bool waits = state_ != phase::ended && first_unconfirmed() != next_sequence();
  const auto waiting = waits ? std::optional(first_unconfirmed()) : std::nullopt;
  return std::exchange(waiting_at_last_look_, waiting) == waiting && waiting;
}

std::string link::stall_reason() const {
  if (queue_.empty() || posted_ != 0 || committed_ == acknowledged_ + packet_reach) return {};
  return fmt::format("libfabric's {} takes no send for it: it has no connection yet, or no room",
                     context_.port.kind().provider());
}

}  // namespace onward::detail::ofi
