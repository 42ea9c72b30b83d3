#pragma once

#include <utility>

#include <onward/detail/peer_id.hpp>
#include <onward/operation.hpp>

namespace onward::detail {

/// Completes when test() holds, which the engine tries on every poll. It is for waiting on shared
/// memory: whoever makes it true must call host_memory::wake for this rank. No failure ends it,
/// so one that waits for a peer must also test whether that is still worth doing.
class condition : public operation {
 public:
  void start() noexcept final;
  [[nodiscard]] onward::error error() const final;

  virtual bool test() noexcept = 0;
  /// For reports. A condition whose test() takes something must tell without taking it.
  virtual bool would_pass() noexcept { return test(); }
  /// Whom it waits for at present, or peer_id::any.
  [[nodiscard]] virtual peer_id peer() const noexcept { return peer_; }

 protected:
  condition(engine& owner, peer_id peer) noexcept
      : operation(owner, operation_kind::condition, {}), peer_(peer) {}
  ~condition() = default;
  void withdraw() noexcept final;

  peer_id peer_;
};

/// A condition from a predicate. Name it before awaiting it: GCC 12 destroys a capturing lambda
/// inside a co_await expression twice.
template <class Predicate>
class until final : public condition {
 public:
  until(engine& owner, peer_id peer, Predicate holds) noexcept
      : condition(owner, peer), holds_(std::move(holds)) {}
  ~until() { settle(); }

  bool test() noexcept override { return holds_(); }

 private:
  Predicate holds_;
};

}  // namespace onward::detail
