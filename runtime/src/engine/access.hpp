#pragma once

#include <onward/communicator.hpp>
#include <onward/routine.hpp>

namespace onward::detail {

/// The library's way into the private parts of its public classes.
struct access {
  static communicator_view& view(const communicator& comm) noexcept { return *comm.state_; }
  static engine& owner(const operation& op) noexcept { return *op.engine_; }
  static operation_kind kind(const operation& op) noexcept { return op.kind_; }
  static errc failure(const operation& op) noexcept { return op.failure_; }
  static bool is_interrupted(const operation& op) noexcept {
    return op.phase() == operation::phase_t::interrupted;
  }
  static void forget_continuation(operation& op) noexcept { op.forget_continuation(); }
  static operation* awaited(const routine& op) noexcept { return op.awaited_; }
  static bool is_awaited(const routine& op) noexcept { return op.starts_awaited_; }
  static routine open_with(engine& owner, call_site site,
                           std::unique_ptr<routine::opening> first) noexcept {
    return {owner, site, std::move(first)};
  }
  static bool has_continuation(const operation& op) noexcept { return op.continuation_ != nullptr; }
  /// The routine that is suspended on `op`, or null.
  static const routine* suspended_routine(const operation& op) noexcept {
    if (op.continuation_ != &routine::continue_body) return nullptr;
    return static_cast<const routine*>(op.continuation_context_);
  }
  /// The receiver, in the communicator.
  static int destination(const send_operation& op) noexcept { return op.rank_; }
  /// Of a send, a receive or a probe.
  static peer_id other_side(const operation& op) noexcept {
    return op.kind_ == operation_kind::send ? static_cast<const send_operation&>(op).peer_
                                            : static_cast<const match_operation&>(op).peer_;
  }
  static void outlast_failures(match_operation& op) noexcept { op.outlasts_failures_ = true; }
  static void poison(send_operation& op) noexcept { op.poisoned_ = true; }

  template <class Operation>
  static const match_key& key(const Operation& op) noexcept {
    return op.key_;
  }
  template <class Operation>
  static peer_id peer(const Operation& op) noexcept {
    return op.peer_;
  }
  template <class Operation>
  static std::size_t size(const Operation& op) noexcept {
    return op.data_.size;
  }
};

}  // namespace onward::detail
