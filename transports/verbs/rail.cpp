// A rail's polling, and its device's events.

#include "rail.hpp"

#include <algorithm>
#include <bit>

#include <fmt/format.h>

#include "process/handshake.hpp"

namespace onward::detail::verbs {
namespace {

using namespace std::chrono_literals;

constexpr duration sweep_period = 5s;

bool uses(const connection& candidate, std::uint32_t queue_pair) noexcept {
  return candidate.queue_pair() != nullptr && candidate.queue_pair()->qp_num == queue_pair;
}

}  // namespace

rail::rail(const port& where, const options& settings, const pool_plan& plan, const job_map& job,
           rail_map& map, std::size_t nth)
    : map_(map),
      nth_(nth),
      device_(where, settings, plan),
      index_pages_(mapping::anonymous(static_cast<std::size_t>(job.size) * sizeof(void*))) {
  check(index_pages_ ? 0 : -1, "mmap");
  by_rank_ = {reinterpret_cast<connection**>(index_pages_.data()),
              static_cast<std::size_t>(job.size)};
  context_.rank = job.rank;
  context_.password = net::derive_secret(job.secret, net::service::verbs);
  connector_ = where.kind == fabric::iwarp ? make_managed_connector(device_, *this)
                                           : make_datagram_connector(device_, *this);
  local_.port = {.buffer_size = static_cast<std::uint32_t>(plan.buffer_size),
                 .lid = where.attributes.lid,
                 .partition = where.partition.key,
                 .kind = where.kind,
                 .mtu = static_cast<std::uint8_t>(where.mtu),
                 .needs_grh = (where.attributes.flags & IBV_QPF_GRH_REQUIRED) != 0,
                 .read_depth = where.read_depth(),
                 .has_atomics = where.has_atomics()};
  local_.gids = where.gids;
  connector_->advertise(local_);
}

std::vector<int> rail::descriptors() const {
  std::vector all{device_.completion_descriptor(), device_.where().context->async_fd,
                  connector_->descriptor()};
  std::erase(all, -1);
  return all;
}

// Polling.

void rail::on_bad_receive(const ibv_wc& done) noexcept {
  receive_queue* shared = device_.shared_receives();
  if (shared != nullptr && shared->repost(receive_buffer::of(done)) != 0) {
    fail_all("ibv_post_srq_recv failed");
  }
  fail_user_of(done.qp_num, done.status == IBV_WC_SUCCESS
                                ? malformed_message
                                : fmt::format("a receive ended with \"{}\"",
                                              device_.api().wc_status_str(done.status)));
}

bool rail::poll_sends() noexcept {
  std::array<ibv_wc, poll_batch> done;
  const int count = ibv_poll_cq(device_.sends(), poll_batch, done.data());
  if (count < 0) [[unlikely]] {
    fail_all("ibv_poll_cq failed");
    return false;
  }
  for (const ibv_wc& each : std::span(done.data(), count)) {
    const auto id = std::bit_cast<work_id>(each.wr_id);
    by_rank_[id.peer]->on_send_completion(id, each.status);
  }
  return count != 0;
}

/// Returns whether anything was reported.
bool rail::settle_connections() noexcept {
  list<connection> pending;
  while (!context_.unsettled.empty()) pending.push_back(context_.unsettled.pop_front());
  bool any = false;
  while (!pending.empty()) {
    connection& next = pending.front();
    // What arrived before a break is still delivered.
    while (next.state() == connection::phase::broken && poll_receives() == poll_batch) {
    }
    if (next.linked()) next.unlink();
    any |= next.report();
  }
  // Posting can break a connection, and nothing else would wake a sleeper to report that.
  for (const connection& each : context_.unsettled)
    any |= each.state() == connection::phase::broken;
  return any;
}

// Events and timers.

bool rail::tick(frame_sink* sink, duration now) noexcept {
  context_.sink = sink;
  bool any = connector_->poll();
  any |= poll_sends();  // A send that asked for no completion still gets one if it fails.
  device_.cache().forget_changed();
  any |= repeat_requests(now);
  if (now >= next_sweep_) {
    // Less than the period, so that a sleeper's alarm never comes just too soon.
    next_sweep_ = now + sweep_period / 2;
    for (connection& each : connections_) each.sweep();
  }
  return any;
}

bool rail::on_readable(int descriptor) noexcept {
  if (descriptor == device_.where().context->async_fd) read_device_events();
  return descriptor == connector_->descriptor() && connector_->read_events();
}

duration rail::tick_period() const noexcept {
  if (connections_.empty()) return 0ms;
  if (attempts_.empty()) return sweep_period;
  const attempt& newest = attempts_.back();
  return newest.next - newest.began < 2 * longest_retry ? first_retry : longest_retry;
}

void rail::arm() noexcept {
  device_.clear_completion_events();
  ibv_req_notify_cq(device_.receives(), 0);
  ibv_req_notify_cq(device_.sends(), 0);
  connector_->arm();
}

void rail::read_device_events() noexcept {
  const library& api = device_.api();
  const port& where = device_.where();
  for (ibv_async_event event; api.get_async_event(where.context.get(), &event) == 0;) {
    const std::string text =
        fmt::format("{} reported \"{}\"", where.name(), api.event_type_str(event.event_type));
    api.ack_async_event(&event);  // At once: destroying an object waits for its events.
    switch (event.event_type) {
      case IBV_EVENT_QP_FATAL:
      case IBV_EVENT_QP_REQ_ERR:
      case IBV_EVENT_QP_ACCESS_ERR:
        if (event.element.qp->qp_type == IBV_QPT_UD) stop_connecting(text);
        fail_user_of(event.element.qp->qp_num, text);
        break;
      case IBV_EVENT_CQ_ERR:
      case IBV_EVENT_SRQ_ERR:
      case IBV_EVENT_DEVICE_FATAL:
        fail_all(text);
        break;
      case IBV_EVENT_PORT_ERR:
      case IBV_EVENT_PORT_ACTIVE:
      case IBV_EVENT_LID_CHANGE:
      case IBV_EVENT_GID_CHANGE:
      case IBV_EVENT_PKEY_CHANGE:
        if (event.element.port_num == where.number) on_port_event(event.event_type, text);
        break;
      default:
        break;
    }
  }
}

/// Connections outlive a short outage, and a long one ends them by their own time-out.
void rail::on_port_event(ibv_event_type type, const std::string& text) noexcept {
  if (type == IBV_EVENT_PORT_ERR || type == IBV_EVENT_PORT_ACTIVE) {
    port_down_ = type == IBV_EVENT_PORT_ERR;
    if (port_down_) device_.settings().note(text + "; check its cable and switch.");
  } else if (!port_down_ && !device_.where().keeps_its_address()) {
    stop_connecting(text + ", and no longer has the address that the job knows");
  }
}

/// The connector deals with one that is still connecting, and may try again.
void rail::fail_user_of(std::uint32_t queue_pair, const std::string& cause) noexcept {
  for (connection& each : connections_) {
    if (each.greeted() && uses(each, queue_pair)) each.fail(cause);
  }
}

void rail::stop_connecting(const std::string& cause) noexcept {
  if (hindrance_.empty()) hindrance_ = cause;
  for (const attempt& each : attempts_) {
    if (!each.to->greeted()) each.to->fail(cause);
  }
}

void rail::fail_all(const std::string& cause) noexcept {
  stop_connecting(cause);
  for (connection& each : connections_) each.fail(cause);
}

// The end.

void rail::close(frame_sink* sink) noexcept {
  context_.sink = sink;
  context_.leaving = true;
  attempts_.clear();
  for (connection& each : connections_) each.say_goodbye();
}

bool rail::closed() const noexcept {
  return std::ranges::all_of(connections_, &connection::closed);
}

}  // namespace onward::detail::verbs
