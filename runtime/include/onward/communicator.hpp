#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

#include <onward/data.hpp>
#include <onward/message.hpp>
#include <onward/process_group.hpp>
#include <onward/task.hpp>

namespace onward {

namespace detail {

/// The part of a communicator that sends and receives read inline. The rest is private to the
/// library, in communicator_state.
struct communicator_view {
  engine* owner;
  std::uint64_t context;
  const int* peers;  // Whom each rank in a send or receive stands for.
  int peer_count;
  int rank;
  process_group group;
};

[[noreturn]] ONWARD_API void throw_bad_address(const char* operation, int rank, int size, int tag);
[[noreturn]] ONWARD_API void throw_ragged_message(const status& message, std::size_t element_size);

}  // namespace detail

/// A set of ranks with a message space of its own. Copies refer to the same communicator.
class ONWARD_API communicator {
 public:
  /// The null communicator, on which nothing but the test for null is allowed.
  communicator() = default;
  explicit communicator(std::shared_ptr<detail::communicator_view> state) noexcept
      : state_(std::move(state)) {}

  explicit operator bool() const noexcept { return state_ != nullptr; }
  bool operator==(const communicator&) const = default;

  [[nodiscard]] int rank() const noexcept { return state_->rank; }
  [[nodiscard]] int size() const noexcept { return group().size(); }
  [[nodiscard]] const process_group& group() const noexcept { return state_->group; }
  /// The rank in the job of each of this communicator's ranks.
  [[nodiscard]] std::span<const int> members() const noexcept { return group().members(); }

  /// An intercommunicator joins two groups. The above tell of this rank's own, while the ranks in
  /// sends and receives are those of the remote one.
  [[nodiscard]] bool is_inter() const noexcept { return state_->peers != members().data(); }
  /// Empty unless it is an intercommunicator.
  [[nodiscard]] const process_group& remote_group() const noexcept;
  /// How many ranks a send can go to.
  [[nodiscard]] int peer_count() const noexcept { return state_->peer_count; }

  /// What this rank's reports call it.
  void set_name(std::string_view name) const;

  /// Tags are not negative. A wrong rank or tag throws.
  send_operation send(const_buffer data, int to, int tag = 0,
                      completion level = completion::committed,
                      call_site site = call_site::here()) const {
    return {route_to(to, tag), data, level, site};
  }
  receive_operation receive(mutable_buffer data, int from = any_source, int tag = any_tag,
                            call_site site = call_site::here()) const {
    return {route_from("receive", from, tag), data, site};
  }

  /// Sends a value or a contiguous range, which must stay as it is until the send is done.
  template <detail::lasting_data T>
  send_operation send(T&& data, int to, int tag = 0, completion level = completion::committed,
                      call_site site = call_site::here()) const {
    return send(const_buffer(buffer(data)), to, tag, level, site);
  }
  /// A temporary is moved into the operation, so that it cannot be gone too soon.
  template <sendable T>
  requires(!detail::lasting<T>) task<> send(T&& data, int to, int tag = 0,
                                            completion level = completion::committed,
                                            call_site site = call_site::here())
  const { return send_owned<T>(route_to(to, tag), std::forward<T>(data), level, site); }
  /// The message may be shorter than `data`: the status tells.
  template <receivable T>
  receive_operation receive(T&& data, int from = any_source, int tag = any_tag,
                            call_site site = call_site::here()) const {
    return receive(buffer(data), from, tag, site);
  }
  /// Receives a message of any size: `receive(resized(vector))`. If that is not a whole number of
  /// elements, or the container cannot grow, it fails and the message stays for another receive.
  template <class Container>
  task<status> receive(resizing<Container> into, int from = any_source, int tag = any_tag,
                       call_site site = call_site::here()) const {
    return receive_resizing(route_from("receive", from, tag), *into.container, site);
  }

  probe_operation probe(int from = any_source, int tag = any_tag,
                        probe_mode mode = probe_mode::peek,
                        call_site site = call_site::here()) const {
    return {route_from("probe", from, tag), mode, site};
  }

 private:
  friend struct detail::access;

  [[nodiscard]] bool holds(int rank) const noexcept {
    return static_cast<unsigned>(rank) < static_cast<unsigned>(state_->peer_count);
  }
  [[nodiscard]] detail::route route_to(int to, int tag) const {
    const detail::communicator_view& c = *state_;
    if (!holds(to) || tag < 0) [[unlikely]] {
      if (to != null_peer || tag < 0) detail::throw_bad_address("send", to, c.peer_count, tag);
      return {c.owner, {c.context, c.rank, tag}, to, detail::peer_id::null};
    }
    return {c.owner, {c.context, c.rank, tag}, to, detail::peer_id{c.peers[to]}};
  }
  [[nodiscard]] detail::route route_from(const char* operation, int from, int tag) const {
    if ((!holds(from) && from != any_source && from != null_peer) || tag < any_tag) {
      detail::throw_bad_address(operation, from, state_->peer_count, tag);
    }
    const detail::communicator_view& c = *state_;
    return {
        c.owner, {c.context, from, tag}, from, detail::peer_id{from < 0 ? from : c.peers[from]}};
  }

  template <class T>
  static task<> send_owned(detail::route route, T data, completion level, call_site site) {
    send_operation sending(route, buffer(data), level, site);
    co_await sending;
  }
  template <class Container>
  static task<status> receive_resizing(detail::route route, Container& into, call_site site) {
    constexpr std::size_t element = sizeof(detail::element_of<Container>);
    probe_operation found(route, probe_mode::claim, site);
    const status message = co_await found;
    if (message.size % element != 0) detail::throw_ragged_message(message, element);
    into.resize(message.size / element);
    if (message.source == null_peer) co_return message;
    receive_operation receiving(found.take(), buffer(into), site);
    co_return co_await receiving;
  }

  std::shared_ptr<detail::communicator_view> state_;
};

namespace detail {

inline constexpr std::size_t longest_short_send = 32;

/// For the MPI layer, whose ranks and tags are checked already: commits a few bytes at once, with
/// no operation, where the transport can. If this returns false, nothing has happened.
ONWARD_API bool try_send_short(const communicator& comm, const void* data, std::size_t size, int to,
                               int tag) noexcept;

}  // namespace detail
}  // namespace onward
