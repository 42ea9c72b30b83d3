// A pair whose path never opens takes the next: another of the same transport, or the next
// transport. Both ends have the same list, so a count of the paths given up names the present one.
// Either end may move on by itself, and the other follows when it hears that count.
//
// Only a channel that has taken no frame is given up. So whatever waited for it leaves by the next
// in its order, and no operation has completed by the old one.

#include <exception>

#include "protocol/protocol.hpp"

namespace onward::detail {

void protocol::on_unreachable(peer_id id, const channel& given_up,
                              std::string_view cause) noexcept {
  peer_state& to = peer(id);
  if (to.link != &given_up) return;
  take_next_path(to, std::string(cause));
  send_control(to, bytes_of(number_head{prefix_for(to, frame_kind::detour), to.detours}));
}

bool protocol::on_silence(peer_id id, const channel& silent) noexcept {
  peer_state& to = peer(id);
  if (to.link != &silent) return false;
  try {
    transport* other = net_.last_resort(id);
    if (other == to.carrier) return false;
    const number_head head{{frame_kind::detour}, to.detours};
    const send_result result = other->channel_to(id).try_send(bytes_of(head), {}, urgency::now);
    // This precedes every frame of the link, so whichever transport reports first, none of those
    // is taken for committed too soon.
    if (result == send_result::queued) to.uncommitted.push({nullptr});
    if (taken(result)) ++to.frames_sent;
    return taken(result);
  } catch (const std::exception&) {
    return false;  // The launcher is gone, and takes the job with it.
  }
}

void protocol::on_detour(peer_state& from, std::uint64_t detours) noexcept {
  if (from.detours == detours) from.link->peer_is_awake();
  while (!from.failed() && from.detours < detours) {
    const std::string reason = from.link->stall_reason();
    if (!from.link->abandon()) return fail_peer(from.id, "it has given up a path that was in use");
    take_next_path(from, directory_.describe(from.id) + " found no usable path: " + reason);
  }
}

void protocol::take_next_path(peer_state& to, std::string cause) noexcept {
  ++to.detours;
  try {
    channel* next = to.carrier->next_channel(to.id, *to.link);
    if (next == nullptr) {
      to.carrier = &net_.transport_after(*to.carrier, to.id, std::move(cause));
      to.transport_name = to.carrier->name();
      next = &to.carrier->channel_to(to.id);
    }
    to.link = next;
  } catch (const std::exception& refusal) {
    fail_peer(to.id, refusal.what());
  }
}

}  // namespace onward::detail
