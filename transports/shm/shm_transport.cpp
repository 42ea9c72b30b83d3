#include "shm/shm_transport.hpp"

#include <algorithm>
#include <cstring>

#include "bootstrap/launcher.hpp"
#include "support/membarrier.hpp"
#include "support/notes.hpp"
#include "support/settings.hpp"
#include "support/threads.hpp"

namespace onward::detail::shm {
namespace {

struct calling_card {
  bell_address bell;
  bool has_membarrier;
};

}  // namespace

/// The ring to one peer. A frame without a head is the transport's own: the end of a bulk transfer.
class shm_transport::outlet final : public channel {
 public:
  outlet(shm_transport& owner, int peer) : owner_(owner), peer_(peer) {
    const segment& shared = *owner.segment_;
    const int self = owner.local_rank(owner.map_->rank);
    const int reader = owner.local_rank(peer);
    memory_ = shared.map_ring(self, reader);
    if (!memory_) throw_system_failure("cannot map a ring in shared memory");
    ring_ = ring_writer(memory_.data(), shared.ring_data_size());
    reader_ = &shared.board(reader);
    max_body = shared.ring_data_size() / 4;
    chunk_size = shared.ring_data_size() / 8;
    const std::uint32_t place = reader_->writers.fetch_add(1, std::memory_order_relaxed);
    shared.writer_entry(reader, place).store(self + 1, std::memory_order_release);
  }

  send_result try_send(bytes head, const frame_body& body, urgency /*when*/) noexcept override {
    constexpr std::size_t usual_head = 24;
    if (head.size() != usual_head || full_ ||
        !ring_.try_write_small<usual_head>(head.data(), body)) {
      return send_any(head, body);
    }
    owner_.wake(*reader_, for_frames);
    return send_result::committed;
  }

  [[gnu::noinline]] send_result send_any(bytes head, const frame_body& body) noexcept {
    const bool written = ring_.try_write(head, body);
    if (written == full_) [[unlikely]] {
      full_ = !written;
      owner_.outlets_full_ += full_ ? 1 : -1;
    }
    if (!written) return send_result::full;
    owner_.wake(*reader_, for_frames);
    return send_result::committed;
  }

  /// Two copies through the ring are faster than one by the kernel, as long as both ranks have a
  /// core for it. Attach wins when this rank computes, since the sender then does all the work.
  std::optional<region_token> expose(std::uint64_t /*transfer*/,
                                     std::span<std::byte> destination) noexcept override {
    const bool helps = on_service_thread() && destination.size() > 4 * max_body;
    if (owner_.attach_ == attach_policy::always ||
        (owner_.attach_ == attach_policy::when_away && helps)) {
      return region_token{reinterpret_cast<std::uintptr_t>(destination.data()), 0};
    }
    return std::nullopt;
  }

  bool start_bulk(std::uint64_t local, std::uint64_t remote, const region_token& token,
                  bytes source) noexcept override {
    if (!attachable_) {
      attachable_ = owner_.attach_ != attach_policy::never && can_attach(reader_->process);
    }
    // Permission can be withdrawn at any time. Frames then write all the bytes afresh.
    attachable_ = *attachable_ && write_to_process(reader_->process, token[0], source);
    if (*attachable_) owner_.notices_.push({this, local, remote});
    return *attachable_;
  }

  [[nodiscard]] int peer() const noexcept { return peer_; }

 private:
  ring_writer ring_;
  rank_board* reader_ = nullptr;
  shm_transport& owner_;
  bool full_ = false;
  std::optional<bool> attachable_;
  int peer_;
  mapping memory_;
};

shm_transport::shm_transport(launcher& link) : launcher_(link) {
  const std::string attach = setting_text("ONWARD_SHM_ATTACH");
  attach_ = attach == "never"    ? attach_policy::never
            : attach == "always" ? attach_policy::always
                                 : attach_policy::when_away;
  const calling_card card{bell_.address(), membarrier(MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED)};
  link.put("shm", {reinterpret_cast<const char*>(&card), sizeof card});
}

shm_transport::~shm_transport() = default;

void shm_transport::join(const job_map& map) {
  map_ = &map;
  for (int rank = 0; rank != map.size; ++rank) {
    if (shared_with(rank)) members_.push_back(rank);
  }
  const int count = static_cast<int>(members_.size());
  unique_fd file;
  if (members_.front() == map.rank) {
    std::vector<calling_card> cards(members_.size());
    for (std::size_t i = 0; i != cards.size(); ++i) {
      launcher_.get(members_[i], "shm").copy(reinterpret_cast<char*>(&cards[i]), sizeof cards[i]);
    }
    file = segment::create(count, !std::ranges::all_of(cards, &calling_card::has_membarrier));
    for (std::size_t i = 1; i != cards.size(); ++i) {
      bell_.send_descriptor(cards[i].bell, file.get(), map.secret);
    }
  } else {
    file = bell_.receive_descriptor(map.secret);
  }
  segment_.emplace(std::move(file), count);
  senders_fence_ = segment_->senders_fence();
  board_ = &segment_->board(local_rank(map.rank));
  board_->bell = bell_.address();
  if (attach_ != attach_policy::never) board_->process = offer_attach();
  outlets_.resize(members_.size());
}

int shm_transport::local_rank(int peer) const noexcept {
  // A host's ranks are mostly consecutive.
  const auto guess = static_cast<std::size_t>(peer - members_.front());
  if (guess < members_.size() && members_[guess] == peer) return static_cast<int>(guess);
  return static_cast<int>(std::ranges::lower_bound(members_, peer) - members_.begin());
}

channel& shm_transport::channel_to(int peer) {
  std::unique_ptr<outlet>& found = outlets_[local_rank(peer)];
  if (!found) found = std::make_unique<outlet>(*this, peer);
  return *found;
}

bool shm_transport::poll() noexcept {
  bool moved = false;
  for (inlet& from : inlets_) {
    if (from.ring.has_frame()) {
      moved = drain(from);
    } else {
      from.ring.fetch_ahead();
    }
  }
  if (board_->writers.load(std::memory_order_relaxed) != writers_known_ || !notices_.empty())
      [[unlikely]] {
    moved |= poll_rare_events();
  }
  return moved;
}

bool shm_transport::drain(inlet& from) noexcept {
  // Bounded, so that one fast writer cannot keep the caller here.
  std::uint32_t budget = ring_memory::slot_count;
  do {
    from.ring.read([&](bytes head, bytes body) {
      if (!head.empty()) [[likely]] {
        return sink_->on_frame(from.peer, head, body);
      }
      std::uint64_t transfer = 0;
      std::memcpy(&transfer, body.data(), sizeof transfer);
      sink_->on_bulk_received(from.peer, transfer);
    });
  } while (!sink_->satisfied() && --budget != 0 && from.ring.has_frame());
  wake(*from.writer, for_room);
  return true;
}

bool shm_transport::poll_rare_events() noexcept {
  bool moved = false;
  const int self = local_rank(map_->rank);
  for (; writers_known_ != board_->writers.load(std::memory_order_relaxed); ++writers_known_) {
    const auto entry = segment_->writer_entry(self, writers_known_).load(std::memory_order_acquire);
    if (entry == 0) break;  // Its first frame, which follows, will wake this rank.
    const int writer = static_cast<int>(entry) - 1;
    moved = true;
    if (mapping memory = segment_->map_ring(writer, self)) {
      const ring_reader ring(memory.data(), segment_->ring_data_size());
      inlets_.push_back({ring, &segment_->board(writer), members_[writer], std::move(memory)});
    } else {
      sink_->on_failure(members_[writer], "its ring cannot be mapped here; raise ulimit -v");
    }
  }
  // Each notice gets one try, so that a full ring holds up only its own.
  for (std::size_t left = notices_.size(); left != 0; --left) {
    const notice next = notices_.pop();
    const frame_body body{{&next.remote, sizeof next.remote}, 0, sizeof next.remote};
    if (next.to->try_send({}, body, urgency::now) == send_result::committed) {
      sink_->on_bulk_sent(next.to->peer(), next.local);
      moved = true;
    } else {
      notices_.push(next);
    }
  }
  return moved;
}

/// A waker stores, then loads the flag; a sleeper stores the flag, then loads. Each needs a full
/// fence in between, or both may miss the other. membarrier runs one on every core that is in a
/// rank at that moment, so that the waker's path needs none of its own.
void shm_transport::arm() noexcept {
  board_->asleep.exchange(outlets_full_ != 0 ? for_frames | for_room : for_frames);
  if (!senders_fence_) membarrier(MEMBARRIER_CMD_GLOBAL_EXPEDITED);
}

void shm_transport::disarm() noexcept {
  // Not a plain store, which would hide what wakers published by fence() from the next arm().
  board_->asleep.exchange(0, std::memory_order_relaxed);
  bell_.silence();
}

/// An update of the word that the sleeper exchanges orders the two as a pair of fences would.
void shm_transport::fence(rank_board& other) noexcept { other.asleep.fetch_or(0); }

void shm_transport::ring_bell(rank_board& other) const noexcept {
  if (other.asleep.exchange(0) != 0) bell_.ring(other.bell);
}

}  // namespace onward::detail::shm
