#include "ofi/ofi_transport.hpp"

#include <sys/epoll.h>

#include <algorithm>
#include <cstring>

#include <fmt/format.h>

#include "support/notes.hpp"

namespace onward::detail::ofi {
namespace {

using namespace std::chrono_literals;

// Providers connect and retransmit on timers that no descriptor shows, cxi's descriptor can miss an
// event, and some have none. So every sleep is a nap, which grows with the time spent idle.
constexpr net::clock::duration shortest_nap = 200us;
constexpr net::clock::duration longest_blind_nap = 4ms;
constexpr net::clock::duration longest_nap = 250ms;
constexpr int idle_time_per_nap = 8;

constexpr unsigned polls_between_looks = 4096;
constexpr auto time_between_follow_ups = 1s;
constexpr auto silence_before_note = 60s;
/// By then every rank has finished its operations, so only courtesy is lost by leaving.
constexpr auto goodbye_patience = 2s;

}  // namespace

ofi_transport::ofi_transport(offer chosen, const directory& peers)
    : peers_(peers),
      port_(std::move(chosen)),
      pool_(port_),
      contacts_(port_, peers, pool_.packet_size()),
      memory_(port_, pool_, contacts_, [this] { on_work(); }),
      context_{port_, pool_, memory_, sink_, peers.self(), [this] { on_work(); }},
      events_(::epoll_create1(EPOLL_CLOEXEC)) {
  if (!events_) check(-errno, "epoll_create1");
  for (const int source : {alarm_.descriptor(), port_.wait_descriptor()}) {
    epoll_event interest{EPOLLIN, {.fd = source}};
    if (source >= 0 && ::epoll_ctl(events_.get(), EPOLL_CTL_ADD, source, &interest) != 0) {
      check(-errno, "epoll_ctl");
    }
  }
  for (std::size_t i = 0; i != port_.receive_depth(); ++i) {
    idle_receives_.push_back(*pool_.take(*this, true));
  }
  post_receives();
  busy_ = false;
}

ofi_transport::~ofi_transport() {
  while (!port_.finished().empty()) port_.finished().pop_front();
  if (port_.binds_regions()) {
    for (auto& [peer, each] : links_) each.deregister();
    memory_.deregister();
    pool_.deregister();
  }
  port_.shut();
}

std::string ofi_transport::obstacle(peer_id peer) {
  try {
    contacts_.find(peer);
    return {};
  } catch (const unusable& failure) {
    return failure.what();
  }
}

link& ofi_transport::link_to(peer_id peer) {
  if (const auto found = links_.find(peer); found != links_.end()) return found->second;
  busy_ = true;
  return links_.try_emplace(peer, context_, peer, contacts_.find(peer)).first->second;
}

void ofi_transport::on_work() noexcept {
  busy_ = active_ = true;
  if (armed_ && !polling_) alarm_.set(net::clock::now());
}

bool ofi_transport::poll() noexcept {
  polling_ = true;
  // A burst leaves before the provider is driven, and an answer to what arrives right after.
  bool any = !context_.unsettled.empty() && settle_links();
  port_.collect();
  const bool finished = dispatch();
  if (!idle_receives_.empty()) post_receives();
  if (!memory_.idle()) any |= memory_.advance();
  if (!port_.failure().empty()) fail_all(port_.failure());
  if (finished || !port_.failure().empty()) any |= settle_links();
  any |= finished;
  polling_ = false;

  active_ |= any;
  if (armed_) {
    prepare_to_sleep();
  } else if (++polls_ % polls_between_looks == 0) {
    look_around(net::clock::now());
  }
  return any || (leave_by_ && net::clock::now() >= *leave_by_);
}

bool ofi_transport::dispatch() noexcept {
  list<packet>& finished = port_.finished();
  const bool any = !finished.empty();
  while (!finished.empty()) {
    packet& done = finished.pop_front();
    done.owner->on_finished(done);
  }
  return any;
}

// A receive that fails was a stranger's, or its sender sees the error too.
void ofi_transport::on_finished(packet& arrived) noexcept {
  if (arrived.error == 0) admit({arrived.data, arrived.size});
  idle_receives_.push_back(arrived);
}

void ofi_transport::admit(bytes contents) noexcept {
  packet_header header{};
  if (contents.size() < sizeof header) return;
  std::memcpy(&header, contents.data(), sizeof header);
  const peer_id source{header.source};
  if (header.password != contacts_.own_password() || header.source < 0 || !peers_.in_job(source)) {
    return;
  }
  try {
    link& from = link_to(source);
    from.on_packet(header.sequence, contents.subspan(sizeof header));
    if (leave_by_) from.say_goodbye();
  } catch (const std::runtime_error& failure) {
    sink_->on_failure(source, failure.what());
  }
}

void ofi_transport::post_receives() noexcept {
  while (!idle_receives_.empty()) {
    const long result = port_.receive(idle_receives_.front(), pool_.packet_size());
    if (result == -FI_EAGAIN) return;
    if (result != 0) return fail_all("fi_recv failed: " + error_text(result));
    idle_receives_.pop_front();
  }
}

bool ofi_transport::settle_links() noexcept {
  bool any = false;
  for (auto next = context_.unsettled.begin(); next != context_.unsettled.end();) {
    link& each = *next;
    ++next;
    any |= each.settle();
    if (!each.failing()) continue;
    // What the peer committed before it went must still arrive.
    while (port_.collect()) dispatch();
    dispatch();
    if (each.failing()) each.report_failure();
    any = true;
  }
  return any;
}

void ofi_transport::fail_all(const std::string& cause) noexcept {
  for (const peer_id peer : memory_.busy_targets()) {
    // An access needs no link, but its failure is reported through one.
    if (peer == peers_.self()) {
      memory_.abandon(peer);
    } else {
      link_to(peer);
    }
  }
  for (auto& [peer, each] : links_) each.fail(cause);
}

/// A provider cannot tell a busy rank from a bad route, so time alone ends nothing.
void ofi_transport::look_around(net::clock::time_point now) noexcept {
  memory_.cache().forget_changed();
  if (now >= next_follow_up_) {
    next_follow_up_ = now + time_between_follow_ups;
    for (auto& [peer, each] : links_) each.follow_up();
  }
  if (now < next_silence_check_ || noted_silence_) return;
  next_silence_check_ = now + silence_before_note;
  std::optional<peer_id> silent = memory_.find_stuck();
  for (auto& [peer, each] : links_) {
    if (each.is_stuck()) silent = peer;
  }
  if (!silent) return;
  noted_silence_ = true;
  note(fmt::format(
      "{} has not answered for a minute on libfabric's {}, from {}. Unless it is stopped, that "
      "path drops packets: choose another with FI_PROVIDER and the provider's own variables, or "
      "set ONWARD_TRANSPORTS=shm,tcp.",
      peers_.describe(*silent), port_.kind().provider(), port_.kind().device()));
}

void ofi_transport::prepare_to_sleep() noexcept {
  const auto now = net::clock::now();
  look_around(now);
  if (std::exchange(active_, false)) last_active_ = now;
  const auto nap = std::clamp((now - last_active_) / idle_time_per_nap, shortest_nap,
                              port_.wakes_reliably() ? longest_nap : longest_blind_nap);
  alarm_.set(port_.may_sleep() ? now + nap : now);
}

void ofi_transport::disarm() noexcept {
  armed_ = false;
  alarm_.set(net::clock::time_point::max());
}

void ofi_transport::close() noexcept {
  leave_by_ = net::clock::now() + goodbye_patience;
  for (auto& [peer, each] : links_) each.say_goodbye();
}

bool ofi_transport::closed() const noexcept {
  const auto is_closed = [](const auto& entry) { return entry.second.closed(); };
  return leave_by_ && (std::ranges::all_of(links_, is_closed) || net::clock::now() >= *leave_by_);
}

}  // namespace onward::detail::ofi
