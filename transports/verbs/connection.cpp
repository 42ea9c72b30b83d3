#include "connection.hpp"

#include <algorithm>
#include <bit>

namespace onward::detail::verbs {
namespace {

constexpr std::size_t largest_write = std::size_t{1} << 30;

work_id::purpose purpose_of(message_kind kind) noexcept {
  if (kind == message_kind::notice) return work_id::purpose::notice;
  return kind == message_kind::goodbye ? work_id::purpose::goodbye : work_id::purpose::message;
}

}  // namespace

connection::connection(connection_context& context, int peer, address remote, const path& route)
    : context_(context),
      device_(context.device),
      peer_(peer),
      free_slots_(device_.plan().send_slots),
      // Only a completion frees slots, so a queue must never fill with unsignalled sends alone.
      signal_interval_(std::clamp<unsigned>(free_slots_ / 2, 1, 16)),
      remote_(std::move(remote)),
      route_(route) {
  max_body =
      std::min<std::size_t>(device_.plan().buffer_size, remote_.port.buffer_size) - max_overhead;
  chunk_size = max_body;
}

// Set-up.

void connection::claim_buffers(std::size_t nth_peer) {
  device_.provide_for(nth_peer);
  const pool_plan& plan = device_.plan();
  granted_ = plan.window_for(nth_peer);
  first_buffer_ = plan.send_buffers + plan.receive_buffers(nth_peer);
  for (unsigned i = 0; device_.shared_queue() != nullptr && i < granted_.buffers(); ++i) {
    check(device_.post_receive(first_buffer_ + i, nullptr), "ibv_post_srq_recv");
  }
}

void connection::create_queue_pair() {
  queue_ = device_.create_queue_pair();
  phase_ = phase::connecting;
}

void connection::post_own_receives() {
  for (unsigned i = 0; device_.shared_queue() == nullptr && i < granted_.buffers(); ++i) {
    check(device_.post_receive(first_buffer_ + i, queue_pair()), "ibv_post_recv");
  }
}

offer connection::make_offer(offer::step kind) const noexcept {
  const std::uint32_t number = queue_.handle ? queue_.handle->qp_num : 0;
  return {context_.password, context_.map->rank, peer_, number, granted_, kind, 0};
}

void connection::accept(const offer& theirs) noexcept {
  peer_window_ = theirs.granted;
  credits_ = theirs.granted.credits;
  phase_ = phase::accepted;
}

void connection::greet() noexcept {
  if (phase_ != phase::accepted) return;
  phase_ = phase::open;
  greeting_due_ = true;
  settle();
}

// Sending.

send_result connection::try_send(bytes head, const frame_body& body, urgency /*when*/) noexcept {
  if (post_message(message_kind::frame, head, body)) return send_result::committed;
  return phase_ >= phase::broken ? send_result::failed : send_result::full;
}

bool connection::post_message(message_kind kind, bytes head, const frame_body& body) noexcept {
  const bool spends_credit = kind != message_kind::credits;
  const std::size_t length = sizeof(message_header) + head.size() + body.size;
  const bool is_inline = length <= queue_.inline_limit;
  buffer_pool& pool = device_.pool();
  if (!can_post() || (spends_credit && credits_ == 0) || (!is_inline && !pool.has_send_buffer())) {
    return false;
  }

  alignas(message_header) std::array<std::byte, adapter::inline_ceiling> staging;
  const work_id id{purpose_of(kind), 0, is_inline ? work_id::no_buffer : pool.take_send_buffer(),
                   peer_};
  const auto [data, key] = is_inline ? buffer_pool::buffer{staging.data(), 0} : pool[id.buffer];
  const message_header header{kind, static_cast<std::uint8_t>(head.size()),
                              static_cast<std::uint16_t>(credits_owed_), context_.map->rank};
  std::memcpy(data, &header, sizeof header);
  body.copy_to(std::ranges::copy(head, data + sizeof header).out);

  ibv_sge segment{reinterpret_cast<std::uintptr_t>(data), static_cast<std::uint32_t>(length), key};
  ibv_send_wr request{};
  request.sg_list = &segment;
  request.num_sge = 1;
  request.opcode = IBV_WR_SEND;
  request.send_flags = is_inline ? IBV_SEND_INLINE : 0;
  if (!post(request, id, !is_inline || id.kind != work_id::purpose::message)) return false;
  credits_ -= spends_credit ? 1 : 0;
  credits_owed_ = 0;
  return true;
}

/// The one place that posts. Room has been counted, so an error is never a full queue.
bool connection::post(ibv_send_wr& request, work_id id, bool signalled) noexcept {
  if (++unsignalled_ == signal_interval_ || signalled || device_.completion_entries_scarce()) {
    request.send_flags |= IBV_SEND_SIGNALED;
    id.slots = static_cast<std::uint8_t>(std::exchange(unsignalled_, 0));
  }
  request.wr_id = std::bit_cast<std::uint64_t>(id);
  ibv_send_wr* bad = nullptr;
  if (const int result = ibv_post_send(queue_pair(), &request, &bad); result != 0) [[unlikely]] {
    fail(call_failure("ibv_post_send", error_number(result)));
    if (id.buffer != work_id::no_buffer) device_.pool().return_send_buffer(id.buffer);
    return false;
  }
  --free_slots_;
  device_.take_completion_entry();
  return true;
}

void connection::on_send_completion(work_id id, ibv_wc_status status) noexcept {
  free_slots_ += id.slots;
  device_.return_completion_entries(id.slots);
  if (id.buffer != work_id::no_buffer) device_.pool().return_send_buffer(id.buffer);
  if (status != IBV_WC_SUCCESS) [[unlikely]] {
    const char* meaning = status == IBV_WC_RETRY_EXC_ERR
                              ? ": the rank has died, or the path to it drops packets"
                              : "";
    fail(std::string("a send ended with \"") + device_.api().wc_status_str(status) + '"' + meaning);
  }
  if (phase_ != phase::open) return;
  pulse_ = id.kind != work_id::purpose::heartbeat;
  if (id.kind == work_id::purpose::goodbye) farewell_ = farewell::over;
  if (id.kind == work_id::purpose::notice) {
    const std::uint64_t local = bulk_.front().local;
    bulk_.pop_front();
    --bulk_posted_;
    context_.sink->on_bulk_sent(peer_id{peer_}, local);
  }
}

bool connection::post_owed() noexcept {
  if (greeting_due_ && !post_message(message_kind::greeting)) return false;
  greeting_due_ = false;
  // Credits go first, since what follows may itself be waiting for credit.
  if (credits_owed_ >= granted_.threshold() && !peer_left_ &&
      !post_message(message_kind::credits)) {
    return false;
  }
  for (; bulk_posted_ < bulk_.size(); ++bulk_posted_) {
    if (!post_bulk(bulk_[bulk_posted_])) return false;
  }
  if (farewell_ == farewell::due) {
    if (!post_message(message_kind::goodbye)) return false;
    farewell_ = farewell::posted;
  }
  return true;
}

void connection::settle() noexcept {
  if (phase_ != phase::open) return;
  if (!post_owed()) {
    unsettle();
  } else if (linked()) {
    unlink();
  }
}

void connection::unsettle() noexcept {
  if (!linked()) context_.unsettled.push_back(*this);
}

void connection::check_pulse() noexcept {
  // A queue pair that only receives never learns that its peer is gone. An empty write takes no
  // receive buffer, and is acknowledged even while the peer's process is stopped.
  if (std::exchange(pulse_, false) || !can_post() || farewell_ != farewell::none) return;
  if (device_.plan().send_slots - free_slots_ != unsignalled_) return;  // An answer is due anyway.
  ibv_send_wr request{};
  request.opcode = IBV_WR_RDMA_WRITE;
  post(request, {work_id::purpose::heartbeat, 0, work_id::no_buffer, peer_}, true);
}

// Receiving.

void connection::on_receive(std::size_t buffer, std::size_t length) noexcept {
  const bytes message(device_.pool()[buffer].data, length);
  message_header header;
  std::memcpy(&header, message.data(), sizeof header);
  if (header.kind > message_kind::goodbye || header.head_size > max_head_size ||
      sizeof header + header.head_size > length ||
      credits_ + header.credits > peer_window_.credits || phase_ == phase::connecting ||
      phase_ == phase::dead) [[unlikely]] {
    fail("it sent a malformed message");
    repost(buffer);
    return;
  }
  if (phase_ == phase::accepted) phase_ = phase::open;
  pulse_ = true;
  credits_ += header.credits;

  const bytes head = message.subspan(sizeof header, header.head_size);
  if (header.kind == message_kind::frame) [[likely]] {
    context_.sink->on_frame(peer_id{peer_}, head, message.subspan(sizeof header + head.size()));
  } else if (header.kind == message_kind::notice) {
    on_notice(head);
  } else if (header.kind == message_kind::goodbye) {
    peer_left_ = true;
  }
  // Only a buffer that is posted again may be granted again.
  repost(buffer);
  credits_owed_ += header.kind == message_kind::credits ? 0 : 1;
  if (linked() || credits_owed_ >= granted_.threshold()) settle();
}

void connection::repost(std::size_t buffer) noexcept {
  if (device_.shared_queue() == nullptr && phase_ >= phase::broken) return;
  if (const int result = device_.post_receive(buffer, queue_pair()); result != 0) [[unlikely]] {
    fail(call_failure("ibv_post_recv", error_number(result)));
  }
}

// Bulk transfers: RDMA writes, then a notice on the same queue pair, which cannot overtake them.

std::optional<region_token> connection::expose(std::uint64_t transfer,
                                               std::span<std::byte> destination) noexcept {
  if (phase_ >= phase::broken || !device_.cache().pays_for(destination)) return std::nullopt;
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

bool connection::post_bulk(bulk_transfer& transfer) noexcept {
  const std::size_t piece =
      std::min<std::size_t>(largest_write, device_.where().attributes.max_msg_sz);
  while (!transfer.unposted.empty()) {
    ibv_sge segment{reinterpret_cast<std::uintptr_t>(transfer.unposted.data()),
                    static_cast<std::uint32_t>(std::min(piece, transfer.unposted.size())),
                    transfer.source.as<memory_region>().handle->lkey};
    ibv_send_wr request{};
    request.sg_list = &segment;
    request.num_sge = 1;
    request.opcode = IBV_WR_RDMA_WRITE;
    request.wr.rdma = {transfer.destination[0],
                       static_cast<std::uint32_t>(transfer.destination[1])};
    // Signalled, or Soft-iWARP may lend the pages to a socket that reads them after the notice.
    if (!can_post() ||
        !post(request, {work_id::purpose::write, 0, work_id::no_buffer, peer_}, true)) {
      return false;
    }
    transfer.unposted = transfer.unposted.subspan(segment.length);
    transfer.destination[0] += segment.length;
  }
  return post_message(message_kind::notice, std::as_bytes(std::span(&transfer.remote, 1)));
}

void connection::on_notice(bytes head) noexcept {
  std::uint64_t transfer = 0;
  if (head.size() == sizeof transfer) std::memcpy(&transfer, head.data(), sizeof transfer);
  if (head.size() != sizeof transfer || !exposed_.contains(transfer)) {
    fail("it announced a transfer that was never offered");
    return;
  }
  context_.sink->on_bulk_received(peer_id{peer_}, transfer);
}

// The end.

void connection::say_goodbye() noexcept {
  if (phase_ != phase::open || farewell_ != farewell::none) return;
  farewell_ = farewell::due;
  settle();
}

bool connection::closed() const noexcept {
  // On iWARP a completion only means that the data has left, so the peer must answer as well.
  return phase_ != phase::open || (farewell_ == farewell::over && peer_left_);
}

void connection::fail(std::string cause) noexcept {
  if (phase_ >= phase::broken) return;  // The first error is the cause; the rest are its flushes.
  phase_ = phase::broken;
  failure_ = std::move(cause);
  unsettle();
  // The queue pair is kept: destroying it could swallow completions that hold shared buffers.
  ibv_qp_attr stop{};
  stop.qp_state = IBV_QPS_ERR;
  if (queue_.handle && device_.api().modify_qp(queue_pair(), &stop, IBV_QP_STATE) != 0) queue_ = {};
}

void connection::sever() noexcept {
  fail("the rank has failed");
  phase_ = phase::dead;
  if (linked()) unlink();
  bulk_.clear();
  bulk_posted_ = 0;
  exposed_.clear();
}

void connection::report_failure() noexcept {
  if (phase_ == phase::dead) return;
  sever();
  // Goodbyes are said once every rank is in its last fence. From then on, leaving is no failure.
  if (peer_left_ || farewell_ != farewell::none) return;
  context_.sink->on_failure(peer_id{peer_}, failure_ + " (" + describe_route() + ")");
}

std::string connection::describe_route() const {
  const port& local = device_.where();
  if (local.kind == fabric::infiniband) {
    return "from " + local.name() + ", LID " + std::to_string(local.attributes.lid) + ", to LID " +
           std::to_string(remote_.port.lid);
  }
  return "from " + local.name() + ", " + describe(route_.from) + ", to " + describe(route_.to);
}

std::string connection::stall_reason() const {
  if (phase_ < phase::open) return "no answer yet to the connection " + describe_route();
  if (phase_ > phase::open) return failure_;
  if (free_slots_ == 0) return "the send queue is full, " + describe_route();
  if (!device_.has_completion_entry()) return "the completion queue is full";
  if (!device_.pool().has_send_buffer()) {
    return "every pinned send buffer is in use (" + device_.settings().pin_limit_name + ")";
  }
  return {};
}

}  // namespace onward::detail::verbs
