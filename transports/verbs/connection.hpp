#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <string>
#include <unordered_map>

#include "access_queue.hpp"
#include "queue_pair_index.hpp"
#include "send_queue.hpp"
#include "transport/transport.hpp"

namespace onward::detail::verbs {

inline constexpr const char* path_cure =
    "set ONWARD_VERBS_DEVICE, ONWARD_VERBS_GID or ONWARD_VERBS_PKEY to one that joins the hosts";
inline constexpr const char* mtu_cure = "lower ONWARD_VERBS_MTU";

class connection;

/// What a port's connections have in common.
struct connection_context {
  explicit connection_context(adapter& opened) noexcept : device(opened) {}

  adapter& device;
  frame_sink* sink = nullptr;
  int rank = 0;
  bool leaving = false;
  std::uint64_t polls = 1;
  /// Connections that have something of their own to post, or something to report.
  list<connection> unsettled;
  /// Offers carry this in the clear, so it is not the job's secret, which also guards TCP.
  job_secret password{};
  work_chain chain;
  queue_pair_index by_queue_pair;
  /// The connection to a peer on the rail that shares this one's long reads; null if there is none.
  std::function<connection*(int peer)> find_partner;
  std::size_t openings = 0;  // Of connections to other ranks.
  std::size_t loans = 0;
  std::size_t lent_bytes = 0;
};

/// One reliable queue pair: its flow control, and its bulk transfers.
///
/// A send needs up to four things, which come back separately and are counted separately: a credit
/// from the peer, a slot in the send queue, an entry in the completion queue, and a send buffer.
/// Lacking any, the answer is `full`. Nothing is ever put aside and called sent.
///
/// It opens once a full packet has crossed in each direction. Until then it has carried nothing, so
/// a failure merely sends the pair on to another path.
class connection final : public channel, public list_hook, public send_queue::listener {
 public:
  enum class phase : std::uint8_t {
    connecting,
    accepted,  ///< This side's queue pair is ready.
    open,
    broken,  ///< The sink has yet to be told.
    dead,
  };

  /// What depends on it. One that has only carried stripes may fail, and its pair goes on.
  enum class use : std::uint8_t { stripes, accesses, frames };

  connection(connection_context& context, int peer, address remote, const path& route);

  send_result try_send(bytes head, const frame_body& body, urgency when) noexcept override;
  bool try_send_short(std::uint64_t first, std::uint64_t second, std::uint64_t third,
                      const void* body, std::size_t size) noexcept override;
  std::optional<region_token> expose(std::uint64_t transfer,
                                     std::span<std::byte> destination) noexcept override;
  void conceal(std::uint64_t transfer, const region_token& token) noexcept override;
  bool start_bulk(std::uint64_t local, std::uint64_t remote, const region_token& token,
                  bytes source) noexcept override;
  std::optional<source_token> lend(std::uint64_t transfer, bytes source) noexcept override;
  void end_loan(std::uint64_t transfer) noexcept override;
  bool start_read(std::uint64_t transfer, const source_token& token,
                  std::span<std::byte> destination) noexcept override;
  void sever() noexcept override;
  bool abandon() noexcept override;
  void peer_is_awake() noexcept override { peer_awake_ = true; }
  [[nodiscard]] std::string stall_reason() const override;

  void start(remote_access& access) noexcept;

  [[nodiscard]] int peer() const noexcept { return peer_; }
  [[nodiscard]] bool to_self() const noexcept { return peer_ == context_.rank; }
  [[nodiscard]] phase state() const noexcept { return phase_; }
  [[nodiscard]] const address& remote() const noexcept { return remote_; }
  [[nodiscard]] const path& route() const noexcept { return route_; }
  [[nodiscard]] ibv_mtu mtu() const noexcept;
  /// How many reads and atomics either side may have under way.
  [[nodiscard]] std::uint8_t read_depth() const noexcept;
  /// Both ends, for a message.
  [[nodiscard]] std::string describe_route() const;
  [[nodiscard]] ibv_qp* queue_pair() const noexcept { return sends_.handle(); }

  // Set-up, in this order. The first three throw `unusable`.

  void book();
  /// Replaces any earlier one, which a failed attempt on iWARP has left unusable.
  void create_queue_pair();
  /// Once the queue pair has left the reset state.
  void post_own_receives();
  [[nodiscard]] offer make_offer(offer::step kind) const noexcept;
  void accept(const offer& theirs) noexcept;
  /// The peer's queue pair is known to be ready.
  void greet() noexcept;

  /// A step of the set-up has failed, and may be tried again unless that has happened too often.
  void set_back(std::string cause) noexcept;
  /// Whether the peer has shown, since the last call, that it is running.
  bool take_sign_of_life() noexcept { return std::exchange(peer_awake_, false); }
  /// Whether this side has got as far as its greeting. Before that, the peer cannot have opened.
  [[nodiscard]] bool greeted() const noexcept { return greeting_ != errand::none; }
  /// Accesses stop waiting for this connection, and go by messages until it opens. Returns
  /// whether that is new.
  bool turn_accesses_away() noexcept;

  /// `length` is at least a header's.
  [[gnu::always_inline]] void on_receive(receive_buffer& buffer, std::size_t length) noexcept {
    const message_header header = buffer.header();
    const bool usual = header.kind == message_kind::folded && header.starved == 0 &&
                       phase_ == phase::open && length >= folded_head_size &&
                       credits_ + header.credits <= peer_window_.credits;
    if (!usual) [[unlikely]] {
      return on_any_receive(buffer, length);
    }
    take_header(header);
    deliver_folded(buffer, length);
    recycle(buffer, 1);
  }
  void on_send_completion(work_id id, ibv_wc_status status) noexcept;
  /// Posts what this connection itself owes the peer, and stays unsettled if some has to wait.
  void settle() noexcept;
  /// From a poll: settles, and tells the sink what it is owed. Returns whether there was any.
  bool report() noexcept;
  /// Every few seconds: gives up credits that are not in use, and makes sure that the peer lives.
  void sweep() noexcept;

  void say_goodbye() noexcept;
  [[nodiscard]] bool closed() const noexcept;

  void fail(std::string cause) noexcept override;
  void rely_on(use purpose) noexcept { reliance_ = std::max(reliance_, purpose); }
  [[nodiscard]] use reliance() const noexcept { return reliance_; }
  /// If it failed before it was of use, the sink will hear of that again.
  void repeat_report() noexcept;

 private:
  struct bulk_transfer {
    std::uint64_t local;
    std::uint64_t remote;
    region_token destination;  // The next address, and the key.
    bytes unposted;
    registration_cache::lease source;
  };
  struct lent_source {
    registration_cache::lease pinned;
    std::size_t size;
  };
  /// The second stripe is on the partner, or else is empty.
  struct bulk_read {
    std::uint64_t transfer;
    std::array<remote_access, 2> stripes;
  };
  /// The progress of a message that is sent once.
  enum class errand : std::uint8_t { none, due, posted, over };

  /// The header of the next message, which returns all the credits that are owed.
  message_header spend_credit(message_kind kind, std::size_t head_size) noexcept {
    if (kind != message_kind::credits) --credits_;
    return {static_cast<std::uint8_t>(head_size), kind,
            static_cast<std::uint8_t>(std::exchange(credits_owed_, 0)),
            static_cast<std::uint8_t>(credits_ == 0), 0};
  }
  /// The first word of a folded frame's head, with the header in it.
  std::uint64_t fold_header(std::uint64_t first) noexcept {
    return first | std::bit_cast<std::uint64_t>(spend_credit(message_kind::folded, 0));
  }

  void take_header(const message_header& header) noexcept {
    pulse_ = true;
    credits_ += header.credits;
  }
  [[gnu::always_inline]] void deliver_folded(receive_buffer& buffer, std::size_t length) noexcept {
    std::uint64_t first = 0;
    std::memcpy(&first, buffer.data(), sizeof first);
    first &= ~folded_bytes;
    std::memcpy(buffer.data(), &first, sizeof first);
    const bytes whole(buffer.data(), length);
    context_.sink->on_frame(peer_id{peer_}, whole.first(folded_head_size),
                            whole.subspan(folded_head_size));
  }
  /// Only once its message has been dealt with may a buffer be granted again.
  [[gnu::always_inline]] void recycle(receive_buffer& buffer, unsigned credits) noexcept {
    if (phase_ <= phase::open || &receives_ != &own_receives_) [[likely]] {
      if (const int result = receives_.repost(buffer); result != 0) on_failed_repost(result);
    }
    credits_owed_ += credits;
    if (linked() || credits_owed_ >= granted_.threshold()) settle();
  }

  // connection.cpp
  [[nodiscard]] bool can_add(message_kind kind, std::size_t length) const noexcept;
  bool add_message(message_kind kind, bytes head = {}, const frame_body& body = {}) noexcept;
  bool add_number(message_kind kind, std::uint64_t number) noexcept;
  bool add_owed() noexcept;
  void on_any_receive(receive_buffer& buffer, std::size_t length) noexcept;
  void on_failed_repost(int result) noexcept;
  bool admit_message(const message_header& header, std::size_t length) noexcept;
  void on_other_message(const message_header& header, bytes rest) noexcept;
  void widen() noexcept;
  void narrow() noexcept;
  void unsettle() noexcept {
    if (!linked()) context_.unsettled.push_back(*this);
  }

  // bulk.cpp
  bool add_bulk(bulk_transfer& transfer) noexcept;
  void on_notice(std::uint64_t transfer) noexcept;
  void on_notice_sent() noexcept;

  // reads.cpp
  connection* partner_for(std::size_t size) noexcept;
  std::optional<std::uint32_t> pin_loan(std::uint64_t transfer, bytes source) noexcept;
  bool report_reads() noexcept;

  // connection_life.cpp
  bool add_greeting() noexcept;
  void open_if_proven() noexcept;
  void report_failure() noexcept;
  /// What becomes of accesses once this has failed.
  [[nodiscard]] remote_access::state fate_of_accesses() const noexcept {
    return opened_ || to_self() ? remote_access::state::failed : remote_access::state::refused;
  }

  connection_context& context_;
  adapter& device_;
  int peer_;
  phase phase_ = phase::connecting;
  errand greeting_ = errand::none;
  errand farewell_ = errand::none;
  bool heard_ = false;  // A message of the peer's has arrived.
  bool opened_ = false;
  bool used_ = false;  // It has taken a frame.
  use reliance_ = use::stripes;
  bool peer_left_ = false;
  bool peer_awake_ = false;
  bool overdue_ = false;  // Accesses no longer wait for it to open.
  bool pulse_ = false;    // Traffic since the last sweep has shown that the peer lives.
  bool sent_lately_ = false;
  unsigned setbacks_ = 0;

  // What the peer may send.
  credit_window first_;
  credit_window granted_;
  unsigned widening_ = 0;  // Posted, but not yet granted.
  unsigned credits_owed_ = 0;
  bool promised_ = false;  // The buffers for `first_` are in `receives_`.
  receive_queue own_receives_;
  receive_queue& receives_;

  // What this side may send.
  credit_window peer_window_;
  credit_window kept_when_idle_;
  unsigned credits_ = 0;
  std::size_t queued_ = 0;  // Frames that the sink does not yet know to be committed.
  // The latest polls after which the sends may be a burst, and are known not to be.
  std::uint64_t burst_poll_ = 0;
  std::uint64_t steady_poll_ = 0;

  std::deque<bulk_transfer> bulk_;
  std::size_t bulk_posted_ = 0;  // How many at the front only wait for their completion.
  unsigned writes_under_way_ = 0;
  std::unordered_map<std::uint64_t, registration_cache::lease> exposed_;
  std::unordered_map<std::uint64_t, lent_source> loans_;
  std::deque<bulk_read> reads_;
  connection* partner_ = nullptr;
  access_queue accesses_;
  address remote_;
  path route_;
  std::string failure_;
  send_queue sends_;  // Last, so that it lets go of the memory above before that goes.
};

}  // namespace onward::detail::verbs
