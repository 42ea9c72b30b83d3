#include "instance/other_jobs.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "engine/waiter.hpp"

namespace onward::detail {

process_card other_jobs::own_card() {
  message_engine& owner = table_.owner();
  const engine::guard hold(owner);
  if (carrier_ == nullptr) {
    carrier_ = &transports_.adopt(open_between_jobs(table_.peers(), addresses_));
    owner.messages().attach(*carrier_);
    owner.add_source(*this);
    owner.blocker()->rouse();  // Those who sleep do not watch the new transport yet.
  }
  return table_.peers().own_card(addresses_);
}

bool other_jobs::in_transfer() const {
  if (carrier_ == nullptr) return false;
  bool found = false;
  table_.owner().messages().for_each_under_way(
      [&](const operation& op) { found |= !table_.peers().in_job(access::other_side(op)); });
  return found;
}

bool other_jobs::poll() noexcept {
  if (!std::exchange(about_to_sleep_, false)) return false;
  protocol& messages = table_.owner().messages();
  const directory& peers = table_.peers();
  const auto has_left = [&](int member) { return peers.has_left(peer_id{member}); };

  std::set<peer_id> awaited;
  const auto add = [&](const operation& op) {
    if (!peers.in_job(access::other_side(op))) awaited.insert(access::other_side(op));
  };
  messages.for_each_under_way(add);
  messages.posted().for_each([&](const match_operation& op) {
    if (access::peer(op) != peer_id::any) return add(op);
    const auto comm = table_.find(access::key(op).context);
    if (comm && std::ranges::all_of(comm->addressed().members(), has_left)) {
      awaited.insert(peer_id{comm->addressed().members().front()});
    }
  });

  bool failed_some = false;
  for (const peer_id peer : awaited) {
    if (!peers.has_left(peer)) {
      carrier_->channel_to(peer);  // Only a connection shows that it has gone.
    } else if (!messages.has_failed(peer)) {
      messages.fail_peer(peer, "its job has finished");
      failed_some = true;
    }
  }
  return failed_some;
}

}  // namespace onward::detail
