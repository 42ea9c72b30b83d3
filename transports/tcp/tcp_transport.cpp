#include "tcp/tcp_transport.hpp"

#include <poll.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "observe/settings.hpp"
#include "support/notes.hpp"
#include "tcp/tcp.hpp"

namespace onward::detail::tcp {
namespace {

using phase = connection::phase;

constexpr std::string_view address_key = "tcp";

/// How many sockets share one call of the driver.
constexpr std::size_t batch_size = 8;
/// Room for the largest frame and the headers around it.
constexpr std::size_t scratch_part = max_frame_body + 4096;
/// While some connections are read blindly, the others are asked on one poll in so many.
constexpr std::uint64_t polls_per_survey = 16;
constexpr int silence_checks_per_limit = 10;

std::unique_ptr<io_driver> make_driver() {
  return setting_text("ONWARD_TCP_IO") == "uring" ? make_uring_driver() : make_epoll_driver();
}

io_request request_for(const connection& link, iovec* vectors, std::size_t count) noexcept {
  io_request request{link.socket.get(), {}, 0};
  request.message.msg_iov = vectors;
  request.message.msg_iovlen = count;
  return request;
}

// EFAULT says that the kernel could not reach a page of the program's, and has moved nothing. That
// is no fault of the peer's. These two repeat the request through scratch memory, so that the page
// is touched by a plain copy: it runs the program's fault handler, or else ends this rank.

void read_into_scratch(io_request& request) noexcept {
  msghdr& message = request.message;
  message.msg_iov += std::exchange(message.msg_iovlen, 1) - 1;
  perform_directly(direction::in, request);
}

/// `scratch` has scratch_part bytes. Returns how many it offered.
std::size_t write_from_copy(io_request& request, std::byte* scratch) noexcept {
  msghdr& message = request.message;
  std::size_t copied = 0;
  for (const iovec& piece : std::span(message.msg_iov, message.msg_iovlen)) {
    const std::size_t size = std::min(piece.iov_len, scratch_part - copied);
    std::memcpy(scratch + copied, piece.iov_base, size);
    copied += size;
  }
  *message.msg_iov = {scratch, copied};
  message.msg_iovlen = 1;
  perform_directly(direction::out, request);
  return copied;
}

template <class Step>
void in_batches(std::span<connection* const> links, Step step) {
  for (std::size_t at = 0; at < links.size(); at += batch_size) {
    step(links.subspan(at, std::min(batch_size, links.size() - at)));
  }
}

std::string lost_connection(ssize_t result) {
  if (result == 0) return "it closed its TCP connection without a goodbye, so it has probably died";
  if (result == -ETIMEDOUT) {
    return "its host has not answered for ONWARD_TCP_TIMEOUT seconds: it is down, or a link is cut";
  }
  return "its TCP connection broke: " + net::describe_error(static_cast<int>(-result));
}

}  // namespace

tcp_transport::tcp_transport(directory& peers, net::service purpose)
    : peers_(peers),
      between_jobs_(purpose == net::service::visit),
      silence_limit_(net::silence_limit()),
      switchboard_(peers, purpose),
      scratch_(mapping::anonymous((batch_size + 1) * scratch_part)),
      driver_(make_driver()) {
  if (!scratch_ || !driver_->watch(switchboard_slot, switchboard_.descriptor(), POLLIN) ||
      !driver_->watch(alarm_slot, alarm_.descriptor(), POLLIN)) {
    throw_system_failure("cannot set up TCP");
  }
  if (!between_jobs_) peers.publish(address_key, switchboard_.addresses());
  busy_ = false;
}

connection& tcp_transport::connection_to(peer_id peer) {
  connection*& found = by_peer_[peer];
  if (found == nullptr) {
    const auto slot = static_cast<std::uint32_t>(first_connection_slot + connections_.size());
    found = connections_.emplace_back(std::make_unique<connection>(*this, peer, slot)).get();
    busy_ = true;
  }
  return *found;
}

channel& tcp_transport::channel_to(peer_id peer) {
  if (!by_peer_.contains(peer) && !closing_) {
    switchboard_.dial(peer, peers_.address_of(peer, address_key));
  }
  return connection_to(peer);
}

void tcp_transport::on_connected(peer_id peer, unique_fd socket) {
  connection& link = connection_to(peer);
  if (link.state != phase::dialling) return;
  link.socket = std::move(socket);
  link.state = phase::open;
  ++open_count_;
  rewatch(link);
  if (closing_) leave(link);
  if (!peers_.on_this_host(peer) && !std::exchange(watching_silence_, true)) check_silence();
}

void tcp_transport::on_unreachable(peer_id peer, const std::string& cause) {
  fail(connection_to(peer), cause);
}

std::string tcp_transport::describe_dial(peer_id peer) const {
  return "no TCP connection yet (" + switchboard_.progress_of(peer) + ")";
}

bool tcp_transport::poll() noexcept {
  polling_ = true;
  happened_ = false;
  ++polls_;
  if (!listed_.empty()) serve_listed();

  working_ = spinning_;
  if (spinning_.empty() || blocked_count_ != 0 || polls_ % polls_per_survey == 0) gather_ready();
  in_batches(working_, [this](auto links) { read(links); });

  if (!listed_.empty()) serve_listed();
  polling_ = false;
  if (!listed_.empty()) wake_sleeper();
  if (armed_) driver_->prepare_to_sleep();
  return happened_;
}

void tcp_transport::arm() noexcept {
  armed_ = true;
  spin_set_.clear();
  follow_spin_set();
  driver_->prepare_to_sleep();
}

void tcp_transport::disarm() noexcept { armed_ = false; }

/// Adds the readable connections to `working_`, and deals with everything else that is ready.
void tcp_transport::gather_ready() noexcept {
  for (const readiness& event : driver_->ready()) {
    if (event.slot == switchboard_slot) {
      happened_ |= switchboard_.poll(*this);
    } else if (event.slot == alarm_slot) {
      check_silence();
    } else {
      connection& link = *connections_[event.slot - first_connection_slot];
      if ((event.events & POLLIN) != 0 && !link.spinning) working_.push_back(&link);
      if ((event.events & POLLOUT) != 0 && std::exchange(link.blocked, false)) {
        --blocked_count_;
        enlist(link);
      }
    }
  }
}

// Each read fills the rest of a message in place, if one is under way, and then scratch memory.
void tcp_transport::read(std::span<connection* const> links) noexcept {
  io_request requests[batch_size];
  iovec vectors[batch_size][2];
  connection* readers[batch_size];
  std::size_t count = 0;
  for (connection* link : links) {
    if (!link->socket) continue;
    const std::span<std::byte> place = link->in.destination(*sink_);
    const std::size_t parts = place.empty() ? 1 : 2;
    vectors[count][0] = {place.data(), place.size()};
    vectors[count][parts - 1] = {scratch_.data() + count * scratch_part, scratch_part};
    requests[count] = request_for(*link, vectors[count], parts);
    readers[count++] = link;
  }
  driver_->perform(direction::in, {requests, count});

  for (std::size_t index = 0; index < count; ++index) {
    connection& link = *readers[index];
    if (requests[index].result == -EFAULT && link.socket) read_into_scratch(requests[index]);
    if (requests[index].result == -EAGAIN) {
      link.drained = true;
    } else if (link.socket) {
      happened_ = true;
      link.drained = !take_input(link, requests[index]);
    }
  }
}

/// Returns whether more may follow.
bool tcp_transport::take_input(connection& link, const io_request& request) noexcept {
  if (request.result == 0 && link.in.said_goodbye()) {
    link.input_ended = true;
    // Its job need not wait for the end of this one.
    if (between_jobs_ && link.state == phase::open && !link.leaving) leave(link);
    spin_set_.clear();
    follow_spin_set();
    rewatch(link);
    enlist(link);
    return false;
  }
  if (request.result <= 0) {
    fail(link, lost_connection(request.result));
    return false;
  }

  const std::span vectors(request.message.msg_iov, request.message.msg_iovlen);
  const auto count = static_cast<std::size_t>(request.result);
  const std::size_t placed = vectors.size() == 1 ? 0 : std::min(count, vectors.front().iov_len);
  const bytes rest(static_cast<const std::byte*>(vectors.back().iov_base), count - placed);
  if (!link.in.consume(*sink_, placed, rest)) {
    fail(link, "it sent bytes that break the TCP transport's format");
    return false;
  }
  // A rank that yields between polls should see everything in each of them.
  if (!armed_ && !peers_.job().crowded && link.socket && spin_set_.note(link)) follow_spin_set();
  return true;
}

void tcp_transport::enlist(connection& link) noexcept {
  if (!std::exchange(link.listed, true)) listed_.push_back(&link);
}

void tcp_transport::enlist_urgently(connection& link) noexcept {
  enlist(link);
  if (!polling_) wake_sleeper();
}

void tcp_transport::wake_sleeper() noexcept {
  if (armed_) alarm_.set(net::clock::now());
}

// One write each, so that a long transfer never keeps input waiting.
void tcp_transport::serve_listed() noexcept {
  working_.clear();
  working_.swap(listed_);
  in_batches(working_, [this](auto links) { write(links); });
  for (connection* link : working_) {
    link->listed = false;
    report(*link);
    if (link->can_write()) enlist(*link);
  }
}

void tcp_transport::write_now(connection& link) noexcept {
  connection* const only = &link;
  write({&only, 1});
}

void tcp_transport::write(std::span<connection* const> links) noexcept {
  io_request requests[batch_size];
  iovec vectors[batch_size][outbox::max_pieces];
  connection* writers[batch_size];
  std::size_t count = 0;
  for (connection* link : links) {
    if (!link->can_write()) continue;
    requests[count] = request_for(*link, vectors[count], link->out.gather(vectors[count]));
    writers[count++] = link;
  }
  driver_->perform(direction::out, {requests, count});

  for (std::size_t index = 0; index < count; ++index) {
    connection& link = *writers[index];
    std::size_t offered = link.out.size();
    if (requests[index].result == -EFAULT) {
      offered = write_from_copy(requests[index], scratch_.data() + batch_size * scratch_part);
    }
    const ssize_t result = requests[index].result;
    if (result < 0 && result != -EAGAIN) {
      fail(link, lost_connection(result));
      continue;
    }
    const std::size_t taken = std::max<ssize_t>(result, 0);
    link.out.advance(taken);
    happened_ |= taken != 0;
    link.blocked = taken < offered;
    if (link.blocked) ++blocked_count_;
    rewatch(link);
  }
}

void tcp_transport::report(connection& link) noexcept {
  if (const std::size_t count = link.out.take_committed(); count != 0) {
    happened_ = true;
    sink_->on_committed(link.peer, count);
  }
  while (const auto transfer = link.out.take_finished_bulk()) {
    happened_ = true;
    sink_->on_bulk_sent(link.peer, *transfer);
  }

  if (link.state == phase::failing) {
    // What the peer committed before it went must still arrive.
    connection* const only = &link;
    while (link.socket && !link.drained) read({&only, 1});
    const bool expected = closing_ || link.in.said_goodbye() || link.state == phase::ended;
    end(link);
    happened_ = true;
    if (!expected) sink_->on_failure(link.peer, link.failure);
  } else if (link.state == phase::open && link.leaving && link.out.empty()) {
    if (!std::exchange(link.output_ended, true)) ::shutdown(link.socket.get(), SHUT_WR);
    if (link.input_ended) end(link);
  }
}

void tcp_transport::rewatch(connection& link) noexcept {
  if (!link.socket) return;
  const unsigned events =
      (link.spinning || link.input_ended ? 0 : POLLIN) | (link.blocked ? POLLOUT : 0);
  if (std::exchange(link.watched, events) == events) return;
  if (!driver_->watch(link.slot, link.socket.get(), events)) {
    fail(link, "its socket cannot be watched here: " + net::describe_error(errno));
  }
  if (armed_ && !polling_) driver_->prepare_to_sleep();
}

void tcp_transport::follow_spin_set() noexcept {
  const auto members = spin_set_.members();
  for (connection* link : spinning_) {
    link->spinning = std::ranges::find(members, link) != members.end();
    rewatch(*link);
  }
  spinning_.assign(members.begin(), members.end());
  for (connection* link : spinning_) {
    link->spinning = true;
    rewatch(*link);
  }
}

void tcp_transport::check_silence() noexcept {
  const auto now = net::clock::now();
  if (!watching_silence_) return alarm_.set(net::clock::time_point::max());
  if (now >= next_silence_check_) {
    next_silence_check_ = now + net::clock::duration(silence_limit_) / silence_checks_per_limit;
    for (const auto& link : connections_) {
      if (link->state == phase::open && !peers_.on_this_host(link->peer) &&
          link->silence.expired(link->socket.get(), now, silence_limit_)) {
        fail(*link, lost_connection(-ETIMEDOUT));
      }
    }
  }
  alarm_.set(next_silence_check_);
}

// Closing a socket with unread input would reset it, and discard what it has yet to send. So each
// side flushes, says goodbye, shuts its half, and reads to the end.
void tcp_transport::close() noexcept {
  closing_ = true;
  for (const auto& link : connections_) {
    if (link->state == phase::open) leave(*link);
  }
}

void tcp_transport::leave(connection& link) noexcept {
  link.leaving = true;
  link.out.add_goodbye();
  enlist_urgently(link);
}

void tcp_transport::fail(connection& link, const std::string& cause) noexcept {
  if (link.state == phase::failing || link.state == phase::ended) return;
  link.state = phase::failing;
  link.failure = cause;
  link.drained = false;
  enlist_urgently(link);
}

void tcp_transport::end(connection& link) noexcept {
  link.state = phase::ended;
  link.out = {};
  if (between_jobs_ && link.in.said_goodbye()) peers_.note_departure(link.peer);
  if (!link.socket) return;
  spin_set_.clear();
  follow_spin_set();
  if (std::exchange(link.blocked, false)) --blocked_count_;
  driver_->watch(link.slot, link.socket.get(), 0);
  ::shutdown(link.socket.get(), SHUT_RDWR);  // A forked child, or a poll, may hold it open.
  link.socket.reset();
  --open_count_;
  happened_ = true;
}

}  // namespace onward::detail::tcp

namespace onward::detail {

opening open_tcp(const open_request& request) {
  return {std::make_unique<tcp::tcp_transport>(request.peers, net::service::data)};
}

std::unique_ptr<transport> open_between_jobs(directory& peers, std::string& addresses) {
  auto opened = std::make_unique<tcp::tcp_transport>(peers, net::service::visit);
  addresses = opened->addresses();
  return opened;
}

}  // namespace onward::detail
