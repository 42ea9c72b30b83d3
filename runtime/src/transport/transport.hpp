#pragma once

// The contract between the protocol and the transports. A transport moves reliable, ordered
// frames, and may move bulk regions. It knows nothing of tags, matching or credits.
//
// Every call is made inside the engine, by one thread at a time, though not always the same one.

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <onward/buffer.hpp>
#include <onward/detail/peer_id.hpp>

#include "transport/event_source.hpp"
#include "transport/host_memory.hpp"
#include "transport/remote_memory.hpp"

namespace onward::detail {

using bytes = std::span<const std::byte>;

/// A frame is a head, of a multiple of 8 bytes up to this many, and a body.
inline constexpr std::size_t max_head_size = 56;

/// A range of the packed form of a buffer.
struct frame_body {
  const_buffer buffer;
  std::size_t offset = 0;
  std::size_t size = 0;

  /// The bytes in place, or null if they have to be gathered by copy_to().
  [[nodiscard]] const std::byte* contiguous() const noexcept {
    return buffer.shape != nullptr ? nullptr : static_cast<const std::byte*>(buffer.data) + offset;
  }
  void copy_to(void* to) const noexcept {
    if (buffer.shape != nullptr) {
      pack(buffer, offset, to, size);
    } else if (size != 0) {
      std::memcpy(to, contiguous(), size);
    }
  }
};

enum class send_result : std::uint8_t {
  committed,  ///< Delivery needs nothing more from this process.
  queued,     ///< Taken, in order, but not committed: frame_sink::on_committed will follow. The
              ///< head was copied; the body's memory stays valid until then.
  full,       ///< Not taken: no room, or no connection yet. The protocol retries after each poll,
              ///< so the transport must wake a sleeper when there may be room again.
  failed,     ///< The channel is dead; frame_sink::on_failure tells why, from a later poll.
};

/// Whether anybody waits for a frame yet. If not, it may be queued to leave with later ones, at
/// the latest in the next poll.
enum class urgency : std::uint8_t { now, burst };

/// A transport's own name for receive memory that it has made reachable for the sender.
using region_token = std::array<std::uint64_t, 2>;
/// The same, for a source that the receiver may read.
using source_token = std::array<std::uint64_t, 3>;

/// The ordered path to one peer.
class channel {
 public:
  virtual send_result try_send(bytes head, const frame_body& body, urgency when) noexcept = 0;

  /// A shortcut for try_send, with a head of three words and fewer than `short_limit` bytes, which
  /// all travel in registers. Returns true if the frame is committed, and false if it is not taken.
  virtual bool try_send_short(std::uint64_t /*first*/, std::uint64_t /*second*/,
                              std::uint64_t /*third*/, const void* /*body*/,
                              std::size_t /*size*/) noexcept {
    return false;
  }

  /// Bulk transfers put a large contiguous message straight into its destination. They are an
  /// optimisation that either side may refuse for any message, which then goes as frames.
  ///
  /// The receiver exposes the destination of `transfer`, and conceals it when that is over,
  /// whether or not the sender used it. It is over once on_bulk_received or on_failure is called.
  virtual std::optional<region_token> expose(std::uint64_t /*transfer*/,
                                             std::span<std::byte> /*destination*/) noexcept {
    return std::nullopt;
  }
  virtual void conceal(std::uint64_t /*transfer*/, const region_token& /*token*/) noexcept {}

  /// Takes on the whole transfer, waiting for queue room by itself, or returns false. Later polls
  /// report on_bulk_sent(local) here, once the data and the notice of its arrival are committed
  /// and the source is free; and on_bulk_received(remote) there, once the data is in place.
  /// A bulk transfer is not ordered with frames. Until it is sent, on_bulk_refused may hand it
  /// back.
  virtual bool start_bulk(std::uint64_t /*local*/, std::uint64_t /*remote*/,
                          const region_token& /*token*/, bytes /*source*/) noexcept {
    return false;
  }
  /// Hands a transfer back, to go as frames, if its end would have to wait for the peer. No report
  /// of it follows.
  virtual bool recall_bulk(std::uint64_t /*local*/) noexcept { return false; }

  /// A bulk transfer may also be read by its receiver, with no turn of the sender's in between.
  /// The sender lends the source of `transfer` just before it sends the envelope, which carries the
  /// token. It ends the loan once the receiver is known to read no more. A channel that lends
  /// copies that frame's body at once, even if it queues the frame.
  virtual std::optional<source_token> lend(std::uint64_t /*transfer*/, bytes /*source*/) noexcept {
    return std::nullopt;
  }
  virtual void end_loan(std::uint64_t /*transfer*/) noexcept {}
  /// Takes on the reading of a source's first bytes, or returns false. A later poll reports
  /// on_bulk_received(transfer) here, and nothing there.
  virtual bool start_read(std::uint64_t /*transfer*/, const source_token& /*token*/,
                          std::span<std::byte> /*destination*/) noexcept {
    return false;
  }

  /// The peer has failed, by other evidence: let go of all memory that was given for it, now. No
  /// report follows.
  virtual void sever() noexcept {}

  /// The peer has given this channel up for the pair's next path: as sever(), if it has taken no
  /// frame and exposed no memory. Otherwise returns false.
  virtual bool abandon() noexcept { return false; }
  /// The peer has answered frame_sink::on_silence, or has met the same silence.
  virtual void peer_is_awake() noexcept {}

  /// Which of its resources keeps frames from leaving, and the setting that governs it, if any;
  /// empty if none does, or if the peer merely has not read yet.
  [[nodiscard]] virtual std::string stall_reason() const { return {}; }

  /// The largest body of a frame. Messages up to this size go eagerly, given credit.
  std::size_t max_body = 0;
  /// The body size in which longer messages go, when they go as frames. At most max_body.
  std::size_t chunk_size = 0;
  /// try_send_short takes bodies shorter than this; so none, where it is 0.
  std::size_t short_limit = 0;

 protected:
  ~channel() = default;
};

/// What a transport reports, only ever from within its poll().
/// The sink may call any channel and transport::channel_to from within these.
class frame_sink {
 public:
  /// The bytes are valid during the call only, and need no alignment. A frame is never refused.
  virtual void on_frame(peer_id peer, bytes head, bytes body) noexcept = 0;
  /// The oldest `count` of the queued frames to this peer are committed. While frames are queued,
  /// try_send must not answer `committed` for a later one.
  virtual void on_committed(peer_id peer, std::size_t count) noexcept = 0;

  /// The memory that was exposed as `transfer` to this peer, or an empty span if there is none.
  /// This lets a byte stream check an identifier from the wire, and read straight into place.
  virtual std::span<std::byte> bulk_destination(peer_id peer, std::uint64_t transfer) noexcept = 0;
  virtual void on_bulk_received(peer_id peer, std::uint64_t transfer) noexcept = 0;
  virtual void on_bulk_sent(peer_id peer, std::uint64_t transfer) noexcept = 0;
  /// The transport has let go of the source after all, so the whole message must go as frames.
  virtual void on_bulk_refused(peer_id peer, std::uint64_t transfer) noexcept = 0;

  /// The channel is dead for good, and the transport has let go of all memory it was given for it.
  virtual void on_failure(peer_id peer, std::string_view cause) noexcept = 0;

  /// The channel has never opened, and never will: the pair should take its next path.
  virtual void on_unreachable(peer_id peer, const channel& /*given_up*/,
                              std::string_view cause) noexcept {
    on_failure(peer, cause);
  }
  /// The channel gets no answer. Returns whether the peer was told so by another transport.
  virtual bool on_silence(peer_id /*peer*/, const channel& /*silent*/) noexcept { return false; }

  /// After on_frame: that frame was the last one awaited. Looking for another may cost a cache miss
  /// while the application waits, so a transport may end its poll here.
  [[nodiscard]] bool satisfied() const noexcept { return satisfied_; }

 protected:
  ~frame_sink() = default;

  bool satisfied_ = false;
};

class transport : public event_source {
 public:
  virtual ~transport() = default;

  /// As in ONWARD_TRANSPORTS.
  [[nodiscard]] virtual std::string_view name() const noexcept = 0;

  /// Called once, after the fence that follows provider::open.
  virtual void join() {}
  /// Whether it is meant for such a peer at all.
  [[nodiscard]] virtual bool serves(peer_id /*peer*/) const noexcept { return true; }
  /// Why it has no path to a peer that it serves; empty if it has one. Both ends agree.
  [[nodiscard]] virtual std::string obstacle(peer_id /*peer*/) { return {}; }
  [[nodiscard]] virtual host_memory* shared_memory() noexcept { return nullptr; }
  [[nodiscard]] virtual remote_memory* remote() noexcept { return nullptr; }

  /// Called once, before the first poll.
  void attach(frame_sink& sink) noexcept { sink_ = &sink; }

  /// The channel to a peer, which lives as long as the transport. Asking connects it, lazily.
  virtual channel& channel_to(peer_id peer) = 0;
  /// The channel to try after an unreachable one, if the transport has another. Both ends agree.
  virtual channel* next_channel(peer_id /*peer*/, const channel& /*given_up*/) { return nullptr; }

  /// Starts an orderly close. By then every rank is in its last fence, so a peer that goes away
  /// has not failed. The engine polls, and sleeps, until closed() says that nothing can be lost.
  virtual void close() noexcept {}
  [[nodiscard]] virtual bool closed() const noexcept { return true; }

 protected:
  frame_sink* sink_ = nullptr;
};

}  // namespace onward::detail
