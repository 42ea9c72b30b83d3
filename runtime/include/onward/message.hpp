#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include <onward/buffer.hpp>
#include <onward/detail/peer_id.hpp>
#include <onward/operation.hpp>

namespace onward {

inline constexpr int any_source = -1;
inline constexpr int any_tag = -1;
/// The neighbour beyond the edge of a grid. A send to it or a receive from it is done at once, and
/// moves nothing.
inline constexpr int null_peer = -2;

/// When a send is done. At every level it owes the wire nothing.
enum class completion : std::uint8_t {
  committed,  ///< The buffer is free, and delivery needs nothing more from this process.
  delivered,  ///< The peer's runtime holds the whole message.
  matched,    ///< A receive has taken it.
};

/// Who sent a message, under which tag, and how many bytes.
struct status {
  int source = any_source;
  int tag = any_tag;
  std::size_t size = 0;
};

namespace detail {

/// What messages are matched by. `source` is a rank in the communicator.
struct match_key {
  std::uint64_t context;
  std::int32_t source;
  std::int32_t tag;

  bool operator==(const match_key&) const = default;
};

/// Where one side of a message belongs, copied from its communicator so that it can outlive it.
struct route {
  engine* owner;
  match_key key;
  int rank;  // The other side, in the communicator, or any_source.
  peer_id peer;
};

enum class send_step : std::uint8_t;
struct arrival;
class posted_table;

/// What receives and probes share: they wait for a message in one queue, in the order posted.
class ONWARD_API match_operation : public operation {
 public:
  [[nodiscard]] onward::error error() const override;

 protected:
  match_operation(const route& route, operation_kind kind, call_site site) noexcept
      : operation(*route.owner, kind, site), key_(route.key), peer_(route.peer) {}
  match_operation(match_operation&&) noexcept = default;
  ~match_operation() = default;

  void withdraw() noexcept final;

  match_key key_;  // What it waits for; once matched, the message's own key.
  peer_id peer_;
  bool outlasts_failures_ = false;
  std::uint64_t sequence_ = 0;  // Its place among the posted operations, or 0 if not among them.
  std::size_t message_size_ = 0;

 private:
  friend class protocol;
  friend class posted_table;
  friend struct access;
};

}  // namespace detail

class ONWARD_API [[nodiscard]] send_operation final : public operation {
 public:
  send_operation(const detail::route& route, const_buffer data, completion level,
                 call_site site) noexcept
      : operation(*route.owner, detail::operation_kind::send, site),
        key_(route.key),
        data_(data),
        rank_(route.rank),
        peer_(route.peer),
        level_(level) {}
  send_operation(send_operation&&) noexcept = default;
  [[gnu::always_inline]] ~send_operation() { settle(); }

  void start() noexcept override;
  /// Like start(), for a send that nobody waits for yet: a burst of them may share a system call,
  /// and a long one advances those before it.
  void start_in_burst() noexcept;
  [[nodiscard]] onward::error error() const override;

  /// Makes a pending send finish from `copy`, which holds the same bytes, so that the first buffer
  /// is free. Returns false if the kernel or the adapter is reading that buffer right now.
  bool continue_from(const_buffer copy) noexcept;

 private:
  friend class detail::protocol;
  friend struct detail::access;

  void withdraw() noexcept override;

  detail::match_key key_;
  const_buffer data_;
  int rank_;
  detail::peer_id peer_;
  completion level_;
  detail::send_step step_{};
  bool poisoned_ = false;       // It stands for data that a failed collective could not make.
  std::uint32_t transfer_ = 0;  // Its entry in the protocol's table, or 0 if it needs none.
};

/// A message that a probe took out of matching, for one receive to collect.
class claimed_message {
 public:
  claimed_message() = default;
  claimed_message(claimed_message&& other) noexcept
      : engine_(other.engine_), arrival_(std::exchange(other.arrival_, nullptr)) {}
  claimed_message& operator=(claimed_message&& other) noexcept {
    std::swap(engine_, other.engine_);
    std::swap(arrival_, other.arrival_);
    return *this;
  }
  /// A message that nobody collected goes back to its place in the queue.
  ~claimed_message() {
    if (arrival_ != nullptr) give_back();
  }

  explicit operator bool() const noexcept { return arrival_ != nullptr; }

 private:
  friend class receive_operation;
  friend class detail::protocol;

  [[nodiscard]] detail::route origin() const noexcept {
    const int source = arrival_ != nullptr ? any_source : null_peer;
    return {engine_, {0, source, any_tag}, source, detail::peer_id{source}};
  }
  ONWARD_API void give_back() noexcept;

  detail::engine* engine_ = nullptr;
  detail::arrival* arrival_ = nullptr;
};

class ONWARD_API [[nodiscard]] receive_operation final : public detail::match_operation {
 public:
  receive_operation(const detail::route& route, mutable_buffer data, call_site site) noexcept
      : match_operation(route, detail::operation_kind::receive, site), data_(data) {}
  /// `message` comes from a probe that has succeeded. One from null_peer is received as such.
  receive_operation(claimed_message message, mutable_buffer data,
                    call_site site = call_site::here()) noexcept
      : match_operation(message.origin(), detail::operation_kind::receive, site),
        data_(data),
        claimed_(std::move(message)) {}
  receive_operation(receive_operation&&) noexcept = default;
  [[gnu::always_inline]] ~receive_operation() { settle(); }

  void start() noexcept override;
  [[nodiscard]] onward::error error() const override;

  /// Once done: the message's source and tag, and the bytes that were stored.
  [[nodiscard]] status result() const noexcept {
    return {key_.source, key_.tag, message_size_ < data_.size ? message_size_ : data_.size};
  }
  status await_resume() const {
    operation::await_resume();
    return result();
  }

 private:
  friend class detail::protocol;
  friend struct detail::access;

  mutable_buffer data_;
  claimed_message claimed_;
};

enum class probe_mode : std::uint8_t {
  peek,   ///< Leave the message for any receive.
  claim,  ///< Take it out of matching, so that no other receive can get it first.
};

/// Waits for a matching message to arrive, without receiving it.
class ONWARD_API [[nodiscard]] probe_operation final : public detail::match_operation {
 public:
  probe_operation(const detail::route& route, probe_mode mode, call_site site) noexcept
      : match_operation(route, detail::operation_kind::probe, site), mode_(mode) {}
  probe_operation(probe_operation&&) noexcept = default;
  ~probe_operation() { settle(); }

  void start() noexcept override;
  /// In place of start(): polls once, and returns whether a message is there already. If none can
  /// come any more, it is also done, and has failed.
  bool try_now() noexcept;

  [[nodiscard]] status result() const noexcept { return {key_.source, key_.tag, message_size_}; }
  /// Once done in claim mode: the message, for a receive_operation.
  claimed_message take() noexcept { return std::move(claimed_); }
  status await_resume() const {
    operation::await_resume();
    return result();
  }

 private:
  friend class detail::protocol;
  friend struct detail::access;

  claimed_message claimed_;
  probe_mode mode_;
};

}  // namespace onward
