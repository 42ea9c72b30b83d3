#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include <onward/message.hpp>

namespace onward {

namespace detail {

/// The part of a communicator that sends and receives read inline. The rest is private to the
/// library, in communicator_state.
struct communicator_view {
  engine* owner;
  std::uint64_t context;
  const int* members;  // The rank in the job of each rank here.
  int rank;
  int size;
};

[[noreturn]] ONWARD_API void throw_bad_address(const char* operation, int rank, int size, int tag);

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
  [[nodiscard]] int size() const noexcept { return state_->size; }
  /// The rank in the job of each of this communicator's ranks.
  [[nodiscard]] std::span<const int> members() const noexcept {
    return {state_->members, static_cast<std::size_t>(state_->size)};
  }

  /// Tags are not negative. A wrong rank or tag throws.
  send_operation send(const_buffer data, int to, int tag = 0,
                      completion level = completion::committed,
                      call_site site = call_site::here()) const {
    if (!holds(to) || tag < 0) detail::throw_bad_address("send", to, size(), tag);
    const detail::communicator_view& c = *state_;
    return {{c.owner, {c.context, c.rank, tag}, to, c.members[to]}, data, level, site};
  }
  receive_operation receive(mutable_buffer data, int from = any_source, int tag = any_tag,
                            call_site site = call_site::here()) const {
    return {route_from("receive", from, tag), data, site};
  }
  probe_operation probe(int from = any_source, int tag = any_tag,
                        probe_mode mode = probe_mode::peek,
                        call_site site = call_site::here()) const {
    return {route_from("probe", from, tag), mode, site};
  }

 private:
  friend struct detail::access;

  [[nodiscard]] bool holds(int rank) const noexcept {
    return static_cast<unsigned>(rank) < static_cast<unsigned>(size());
  }
  [[nodiscard]] detail::route route_from(const char* operation, int from, int tag) const {
    if ((from != any_source && !holds(from)) || tag < any_tag) {
      detail::throw_bad_address(operation, from, size(), tag);
    }
    const detail::communicator_view& c = *state_;
    return {c.owner, {c.context, from, tag}, from, from < 0 ? any_source : c.members[from]};
  }

  std::shared_ptr<detail::communicator_view> state_;
};

}  // namespace onward
