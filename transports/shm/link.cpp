#include "shm/link.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <utility>

#include "observe/counters.hpp"
#include "support/threads.hpp"

namespace onward::detail::shm {
namespace {

// A region_token is the destination's address, and these flags.
constexpr std::uint64_t by_attach = 1;
constexpr std::uint64_t receiver_helps = 2;
constexpr std::uint64_t receiver_copies_all = 4;
constexpr std::uint64_t on_trial = 8;

}  // namespace

shm_transport::link::link(shm_transport& owner, peer_id peer)
    : self_(owner.local_rank(owner.peers_.self())),
      other_(owner.local_rank(peer)),
      record_(&owner.segment_->record(other_)),
      owner_(owner),
      may_attach_(owner.attach_ != attach_policy::never),
      peer_(peer),
      mailbox_(owner.segment_->mailbox_of(other_)) {
  max_body = ring_view::max_body(owner.segment_->ring_data_size());
  chunk_size = max_body / 2;
  if (owner.segment_->rings_for_all()) open_ring();
}

pair_memory* shm_transport::link::shared_with_peer() noexcept {
  if (pair_memory_) return &pair_;
  const segment& shared = *owner_.segment_;
  pair_memory_ = shared.map_pair(self_, other_);
  if (!pair_memory_) return nullptr;
  pair_ = pair_memory::over(pair_memory_.data(), shared.ring_data_size(), self_ < other_, colour());
  return &pair_;
}

/// If anything is lacking, the mailbox will do.
void shm_transport::link::open_ring() noexcept {
  if (!mailbox_.reserve_ring()) return;
  mapping memory = owner_.segment_->map_ring(self_, other_);
  if (!memory || shared_with_peer() == nullptr || !mailbox_.try_post(self_, {}, {})) {
    return mailbox_.cancel_ring();
  }
  ring_memory_ = std::move(memory);
  ring_ = ring_writer(ring_memory_.data(), owner_.segment_->ring_data_size(), pair_, colour());
  short_limit = ring_writer::max_short_body + 1;
}

/// A ring is kept for good, so it goes only to a peer that gets a fair share of this rank's
/// letters: a neighbour, and not just anybody in an alltoall.
[[gnu::noinline]] bool shm_transport::link::try_post(bytes head, const frame_body& body) noexcept {
  if (!mailbox_.try_post(self_, head, body)) return false;
  tally(counter::mailbox_frames);
  if (body.size > threshold::short_letter) return true;
  const std::uint64_t period = owner_.short_letters_++ / threshold::letters_in_a_period;
  if (std::exchange(period_, period) != period) letters_in_period_ = 0;
  if (++letters_in_period_ == threshold::letters_for_a_ring) open_ring();
  return true;
}

[[gnu::always_inline]] inline void shm_transport::link::prepare_pass() noexcept {
  owner_.baton_passed_ = true;
  owner_.pause_.note_answer(pair_.head.trade_waits(owner_.pause_.has_waited()));
}

bool shm_transport::link::try_send_short(std::uint64_t first, std::uint64_t second,
                                         std::uint64_t third, const void* body,
                                         std::size_t size) noexcept {
  if (pair_.head.ready()) prepare_pass();
  if (full_ || !ring_.try_write_short({first, second, third}, body, size)) return false;
  owner_.wake(*record_, for_frames);
  return true;
}

send_result shm_transport::link::try_send(bytes head, const frame_body& body,
                                          urgency /*when*/) noexcept {
  if (pair_.head.ready()) prepare_pass();
  const bool full = !(ring_memory_ ? ring_.try_write(head, body) : try_post(head, body));
  if (full != full_) [[unlikely]] {
    full_ = full;
    owner_.links_full_ += full ? 1 : -1;
  }
  if (full) return send_result::full;
  owner_.wake(*record_, for_frames);
  return send_result::committed;
}

std::optional<region_token> shm_transport::link::expose(std::uint64_t /*transfer*/,
                                                        std::span<std::byte> destination) noexcept {
  if (owner_.attach_ == attach_policy::never) return std::nullopt;
  const auto address = reinterpret_cast<std::uintptr_t>(destination.data());
  const bool always = owner_.attach_ == attach_policy::always;
  if (on_service_thread()) {
    // This rank's core is computing. If the message does not fit the ring at once, the sender
    // should do all the copying.
    if (!always && destination.size() <= owner_.segment_->ring_data_size()) return std::nullopt;
    return region_token{address, by_attach};
  }
  if (always) return region_token{address, by_attach | receiver_helps};
  if (destination.size() < attach_trial::least_size) return std::nullopt;
  const bulk_way way = trial_.begin(destination.size(), std::chrono::steady_clock::now());
  tally(way == bulk_way::ring ? counter::trials_by_ring : counter::trials_by_attach);
  if (way == bulk_way::ring) return region_token{address, on_trial};
  return region_token{address, on_trial | by_attach | receiver_helps |
                                   (way == bulk_way::pull ? receiver_copies_all : 0)};
}

void shm_transport::link::conceal(std::uint64_t /*transfer*/, const region_token& token) noexcept {
  if ((token[1] & on_trial) != 0) trial_.end(std::chrono::steady_clock::now());
}

bool shm_transport::link::start_bulk(std::uint64_t local, std::uint64_t remote,
                                     const region_token& token, bytes source) noexcept {
  const auto [destination, flags] = token;
  if ((flags & by_attach) == 0 || !was_attachable()) return false;
  const auto address = reinterpret_cast<std::uintptr_t>(source.data());
  const std::size_t share = (flags & receiver_copies_all) != 0 ? source.size() : source.size() / 2;
  const bool shared = (flags & receiver_helps) != 0 && peer_pulls_ &&
                      try_tell({bulk_note::step::pull, local, remote, address, share});
  const std::size_t pulled = shared ? share : 0;
  // If this fails, the whole message goes as frames. They follow the note in the ring, so the
  // receiver has finished its own read before they overwrite it.
  if (pulled != source.size() && !push(destination + pulled, source.subspan(pulled))) return false;
  if (shared) {
    offered_.push_back({local, remote, destination, source.first(pulled)});
  } else {
    owner_.untold_.push({this, {bulk_note::step::arrived, local, remote}});
  }
  return true;
}

/// The receiver may yet read its share from a source that has changed meanwhile. That does no harm:
/// the frames follow the note in the ring, and so overwrite whatever it read.
bool shm_transport::link::recall_bulk(std::uint64_t local) noexcept {
  return std::erase_if(offered_, [&](const auto& share) { return share.local == local; }) != 0 ||
         owner_.untold_.erase_if([&](const untold_note& untold) {
           return untold.to == this && untold.note.what == bulk_note::step::arrived &&
                  untold.note.sending == local;
         });
}

void shm_transport::link::sever() noexcept {
  offered_.clear();
  owner_.untold_.erase_if([this](const untold_note& untold) { return untold.to == this; });
}

void shm_transport::link::on_note(bytes body) noexcept {
  bulk_note note{};
  std::memcpy(&note, body.data(), sizeof note);
  switch (note.what) {
    case bulk_note::step::pull:
      return pull(note);
    case bulk_note::step::pulled:
    case bulk_note::step::missed:
    case bulk_note::step::declined:
      return settle(note);
    case bulk_note::step::arrived:
      return owner_.sink_->on_bulk_received(peer_, note.receiving);
  }
}

bool shm_transport::link::try_tell(const bulk_note& note) noexcept {
  return try_send({}, {{&note, sizeof note}, 0, sizeof note}, urgency::now) ==
         send_result::committed;
}

/// Asked afresh before a message is written, since only a read can check the guard page's number.
bool shm_transport::link::attachable() noexcept {
  attach_checked_ = true;
  may_attach_ = may_attach_ && can_attach(record_->process);
  return may_attach_;
}

/// A page that the kernel cannot reach is no failure of either rank. The message then goes as
/// frames, whose copies fault in the rank that owns the page, as any other access would.
bool shm_transport::link::push(std::uint64_t destination, bytes data) noexcept {
  const bool copied =
      attachable() && is_copied(write_to_process(record_->process, destination, data));
  if (copied) tally(counter::attach_copies);
  return copied;
}

void shm_transport::link::pull(const bulk_note& request) noexcept {
  const std::span<std::byte> whole = owner_.sink_->bulk_destination(peer_, request.receiving);
  attach_result result = attach_result::bad_page;  // If the receive has failed meanwhile.
  if (!was_attachable()) {
    result = attach_result::refused;
  } else if (request.size <= whole.size()) {
    result = read_from_process(record_->process, request.address, whole.first(request.size));
  }
  if (result == attach_result::copied) tally(counter::attach_copies);
  const auto answer = result == attach_result::copied     ? bulk_note::step::pulled
                      : result == attach_result::bad_page ? bulk_note::step::missed
                                                          : bulk_note::step::declined;
  owner_.untold_.push({this, {answer, request.sending, request.receiving}});
}

void shm_transport::link::settle(const bulk_note& answer) noexcept {
  // Answers may pass each other, and a transfer that has gone as frames after all is not here.
  const auto found = std::ranges::find(offered_, answer.sending, &offered_share::local);
  if (found == offered_.end()) return;
  const offered_share share = *found;
  offered_.erase(found);
  if (answer.what == bulk_note::step::declined) peer_pulls_ = false;
  if (answer.what != bulk_note::step::pulled && !push(share.destination, share.data)) {
    return owner_.sink_->on_bulk_refused(peer_, share.local);
  }
  owner_.untold_.push({this, {bulk_note::step::arrived, share.local, share.remote}});
}

}  // namespace onward::detail::shm
