#include "tcp/connection.hpp"

#include "tcp/tcp_transport.hpp"

namespace onward::detail::tcp {

connection::connection(tcp_transport& transport, peer_id other, std::uint32_t driver_slot) noexcept
    : owner(transport), peer(other), slot(driver_slot), in(other) {
  max_body = max_frame_body;
  chunk_size = max_frame_body;
}

send_result connection::try_send(bytes head, const frame_body& body, urgency when) noexcept {
  if (!out.has_room() && can_write()) owner.write_now(*this);
  if (state == phase::dialling) return send_result::full;
  if (state != phase::open || leaving) return send_result::failed;
  if (!out.has_room()) return send_result::full;

  // Answers made during a poll leave together at its end.
  const bool later = owner.polling() || blocked || (when == urgency::burst && continues_burst());
  out.add_frame(head, body);
  if (later) {
    owner.enlist(*this);
    return send_result::queued;
  }
  const bool alone = out.frames_held() == 1;
  owner.write_now(*this);
  if (alone && out.take_committed() != 0) return send_result::committed;
  owner.enlist_urgently(*this);
  return send_result::queued;
}

// The first send of a burst cannot be told from a lone one, so it leaves at once.
bool connection::continues_burst() noexcept {
  using namespace std::chrono_literals;
  if (!out.empty()) return true;
  const auto now = net::clock::now();
  const bool follows = last_send_poll_ == owner.polls() && now - last_send_ < 100us;
  last_send_poll_ = owner.polls();
  last_send_ = now;
  return follows;
}

// The stream names the transfer itself, so there is nothing to set up.
std::optional<region_token> connection::expose(std::uint64_t /*transfer*/,
                                               std::span<std::byte> /*destination*/) noexcept {
  return region_token{};
}

bool connection::start_bulk(std::uint64_t local, std::uint64_t remote,
                            const region_token& /*token*/, bytes source) noexcept {
  if (state != phase::open || leaving || source.empty()) return false;
  out.add_bulk(local, remote, source);
  owner.enlist_urgently(*this);
  return true;
}

void connection::sever() noexcept { owner.end(*this); }

std::string connection::stall_reason() const {
  return state == phase::dialling ? owner.describe_dial(peer) : std::string();
}

}  // namespace onward::detail::tcp
