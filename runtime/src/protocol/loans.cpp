// Rendezvous by read. An envelope may lend its source. The receive then reads that in place of
// answering `go`, and acknowledges when it has the data, so the sender has no turn in between.

#include <cstring>
#include <utility>

#include "protocol/protocol.hpp"

namespace onward::detail {

void protocol::end_loan(peer_state& to, transfer& entry) noexcept {
  if (std::exchange(entry.lent, false)) to.link->end_loan(entry.id);
}

bool protocol::try_read(peer_state& from, transfer& entry, bytes token,
                        std::span<std::byte> destination) noexcept {
  source_token source;
  std::memcpy(&source, token.data(), sizeof source);
  if (!from.link->start_read(entry.id, source, destination)) return false;
  entry.ack_due = true;
  // The envelope counts as on its way until the read ends, or this would look like a deadlock.
  --from.frames_consumed;
  return true;
}

/// Asks for the source back, for a send that is to continue from a copy.
void protocol::reclaim(transfer& entry, const match_key& key) noexcept {
  if (std::exchange(entry.reclaiming, true)) return;
  peer_state& to = peer(entry.peer);
  send_control(to, bytes_of(message_head{prefix_for(to, frame_kind::reclaim), key, entry.id, 0}));
}

void protocol::on_reclaim(peer_state& from, const message_head& head) noexcept {
  arrival* message = unmatched_.find_transfer(head.key, from.id, head.transfer);
  for (arrival& claimed : claimed_) {
    if (claimed.peer == from.id && claimed.transfer == head.transfer) message = &claimed;
  }
  // Otherwise a receive has it, and its answer ends the loan.
  if (message == nullptr || message->source != loan::open) return;
  message->source = loan::reclaimed;
  answer(from, frame_kind::reclaimed, head.transfer);
}

void protocol::on_reclaimed(peer_state& from, std::uint64_t id) noexcept {
  if (transfer* entry = transfers_.find(id, from.id, true)) end_loan(from, *entry);
}

}  // namespace onward::detail
