#include "shm/shm_transport.hpp"

#include <algorithm>
#include <type_traits>

#include "observe/counters.hpp"
#include "observe/settings.hpp"
#include "observe/thresholds.hpp"
#include "shm/link.hpp"
#include "shm/shm.hpp"
#include "support/membarrier.hpp"
#include "support/notes.hpp"

namespace onward::detail::shm {
namespace {

struct calling_card {
  bell_address bell;
  std::uint32_t has_membarrier;
  lineage ancestors;
};
static_assert(std::has_unique_object_representations_v<calling_card>,
              "padding would be sent unset");

host_facts facts_from(std::span<const calling_card> cards) {
  std::vector<lineage> lineages;
  for (const calling_card& card : cards) lineages.push_back(card.ancestors);
  return {common_ancestor(lineages), std::ranges::all_of(cards, &calling_card::has_membarrier)};
}

}  // namespace

shm_transport::shm_transport(directory& peers) : peers_(peers) {
  const std::string attach = setting_text("ONWARD_SHM_ATTACH");
  attach_ = attach == "never"    ? attach_policy::never
            : attach == "always" ? attach_policy::always
                                 : attach_policy::automatic;
  static const lineage ancestors = own_lineage();  // A simulation opens thousands.
  const calling_card card{bell_.address(), membarrier(MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED),
                          ancestors};
  peers_.publish("shm", {reinterpret_cast<const char*>(&card), sizeof card});
}

shm_transport::~shm_transport() = default;

void shm_transport::join() {
  const job_map& map = peers_.job();
  for (int rank = 0; rank != map.size; ++rank) {
    if (shared_with(peer_id{rank})) members_.push_back(peer_id{rank});
  }
  const int count = static_cast<int>(members_.size());
  unique_fd file;
  if (members_.front() == peers_.self()) {
    std::vector<calling_card> cards(members_.size());
    for (std::size_t i = 0; i != cards.size(); ++i) {
      peers_.address_of(members_[i], "shm")
          .copy(reinterpret_cast<char*>(&cards[i]), sizeof cards[i]);
    }
    file = segment::create(count, facts_from(cards));
    for (std::size_t i = 1; i != cards.size(); ++i) {
      bell_.send_descriptor(cards[i].bell, file.get(), map.secret);
    }
  } else {
    file = bell_.receive_descriptor(map.secret);
  }
  segment_.emplace(std::move(file), count);
  mailbox_ = segment_->mailbox_of(local_rank(peers_.self()));
  record_ = &segment_->record(local_rank(peers_.self()));
  record_->bell = bell_.address();
  if (attach_ != attach_policy::never && count > 1) {
    record_->process = offer_.emplace(segment_->facts().ancestor).identity();
  }
  links_.resize(members_.size());
}

int shm_transport::local_rank(peer_id peer) const noexcept {
  // A host's ranks are mostly consecutive.
  const auto guess = static_cast<std::size_t>(index_of(peer) - index_of(members_.front()));
  if (guess < members_.size() && members_[guess] == peer) return static_cast<int>(guess);
  return static_cast<int>(std::ranges::lower_bound(members_, peer) - members_.begin());
}

channel& shm_transport::channel_to(peer_id peer) { return link_to(peer); }

shm_transport::link& shm_transport::link_to(peer_id peer) {
  std::unique_ptr<link>& found = links_[local_rank(peer)];
  if (!found) found = std::make_unique<link>(*this, peer);
  return *found;
}

bool shm_transport::can_copy(peer_id peer) noexcept { return link_to(peer).was_attachable(); }

bool shm_transport::read(peer_id peer, std::span<const peer_range> from,
                         std::span<std::byte> to) noexcept {
  link& other = link_to(peer);
  return other.is_copied(read_from_process(other.process(), from, to));
}

bool shm_transport::write(peer_id peer, std::span<const peer_range> to, bytes from) noexcept {
  link& other = link_to(peer);
  return other.is_copied(write_to_process(other.process(), to, from));
}

/// Pauses after the baton has been passed. No answer can come so soon, and a look at the baton
/// meanwhile would take its line away from the peer that is about to write it.
void shm_transport::leave_baton_alone() noexcept {
  baton_passed_ = false;
  const auto has_work = [](const inlet& from) { return from.ring.ring_has_frame(); };
  // In a crowd the peer is seldom running.
  int left = peers_.job().crowded ? threshold::fewest_baton_pauses : pause_.next();
  while (left-- != 0 && std::ranges::none_of(inlets_, has_work)) relax();
}

bool shm_transport::poll() noexcept {
  if (baton_passed_) leave_baton_alone();
  bool moved = mailbox_.has_letters();
  if (moved) [[unlikely]] {
    read_letters();
  }
  for (inlet& from : inlets_) {
    if (const slot* frame = from.ring.next_frame()) {
      drain(from, frame);
      moved = true;
    }
  }
  if (!untold_.empty()) [[unlikely]] {
    moved |= tell_the_untold();
  }
  if (!moved) pause_.note_vain_poll();
  return moved;
}

void shm_transport::drain(inlet& from, const slot* frame) noexcept {
  // Bounded, so that one fast writer cannot keep the caller here.
  std::uint32_t budget = ring_memory::slot_count;
  do {
    from.ring.read(*frame, [&](bytes head, bytes body) {
      if (!head.empty()) [[likely]] {
        return sink_->on_frame(from.peer, head, body);
      }
      from.partner->on_note(body);
    });
  } while (!sink_->satisfied() && --budget != 0 && (frame = from.ring.next_frame()) != nullptr);
  from.ring.release();
  wake(*from.writer, for_room);
}

[[gnu::noinline]] void shm_transport::read_letters() noexcept {
  mailbox_.collect(
      [this](int writer, bytes head, bytes body) {
        if (!head.empty()) return sink_->on_frame(members_[writer], head, body);
        body.empty() ? admit(writer) : link_to(members_[writer]).on_note(body);
      },
      [this](int writer) { wake(segment_->record(writer), for_room); });
}

bool shm_transport::tell_the_untold() noexcept {
  bool moved = false;
  // Each note gets one try, so that a full ring holds up only its own.
  for (std::size_t left = untold_.size(); left != 0 && !untold_.empty(); --left) {
    const untold_note next = untold_.pop();
    if (!next.to->try_tell(next.note)) {
      untold_.push(next);
      continue;
    }
    moved = true;
    if (next.note.what == bulk_note::step::arrived) {
      sink_->on_bulk_sent(next.to->peer(), next.note.sending);
    }
  }
  return moved;
}

void shm_transport::admit(int writer) noexcept {
  const peer_id peer = members_[writer];
  link& partner = link_to(peer);
  mapping memory = segment_->map_ring(writer, local_rank(peers_.self()));
  pair_memory* const pair = partner.shared_with_peer();
  if (!memory || pair == nullptr) {
    return sink_->on_failure(peer, "its ring cannot be mapped here; raise ulimit -v");
  }
  const ring_reader ring(memory.data(), segment_->ring_data_size(), *pair, partner.colour());
  inlets_.push_back({ring, &segment_->record(writer), &partner, peer, std::move(memory)});
}

void shm_transport::arm() noexcept {
  const bool needs_room = links_full_ != 0 || !untold_.empty();
  const auto how = record_->asleep.raise(needs_room ? for_frames | for_room : for_frames);
  if (how != sleep_flag::raised::cheaply) tally(counter::sleep_membarriers);
  if (how == sleep_flag::raised::in_doubt) bell_.ring(bell_.address());
}

void shm_transport::disarm() noexcept {
  record_->asleep.lower();
  bell_.silence();
}

void shm_transport::wake_after_fence(rank_record& other, wake_reason reason) noexcept {
  if (other.asleep.is_raised(reason)) {
    vain_fences_ = 0;
    if (other.asleep.lower()) bell_.ring(other.bell);
  } else if (++vain_fences_ == threshold::vain_fences * members_.size()) {
    vain_fences_ = 0;
    if (segment_->facts().have_membarrier) other.asleep.waive_fences();
  }
}

}  // namespace onward::detail::shm

namespace onward::detail {

opening open_shm(const open_request& request) {
  return {std::make_unique<shm::shm_transport>(request.peers)};
}

}  // namespace onward::detail
