#pragma once

// A plan's rounds on the board as one step of a routine. A plan may also have:
//
//   bool has_sequel()       Whether its rounds have left something to do,
//   routine sequel(call)    and that.

#include <optional>

#include "collectives/board_rounds.hpp"
#include "collectives/collective.hpp"
#include "engine/waiter.hpp"

namespace onward::detail {

/// Waits until the rounds can go on, or the communicator breaks. Its board is then never touched
/// again, as the ranks no longer agree on the round.
class board_wait final : public condition {
 public:
  board_wait(const communicator& comm, board_rounds& rounds, call_site site) noexcept
      : condition(engine_of(comm), peer_id::any), comm_(state_of(comm)), rounds_(rounds) {
    set_site(site);
  }
  ~board_wait() { settle(); }

  bool test() noexcept override { return rounds_.can_go_on() || comm_.is_broken(); }
  [[nodiscard]] peer_id peer() const noexcept override { return rounds_.laggard(); }

  /// For a caller that holds the engine.
  void block_outside_engine() noexcept {
    engine_->lock().leave();
    wait();
    engine_->lock().enter();
  }
  /// After each wait: throws unless the rounds can go on, and makes this ready for another.
  void require_success(collective_kind kind) {
    if (!rounds_.can_go_on()) throw comm_.breakage(name_of(kind));
    continuation_ = nullptr;
    phase_.store(phase_t::fresh, std::memory_order_relaxed);
  }

 private:
  const communicator_state& comm_;
  board_rounds& rounds_;
};

/// For a thread that has nothing to do but wait for this collective.
[[gnu::always_inline]] inline board_patience patience_of(engine& owner) noexcept {
  // A peer that has a core answers sooner than the engine can go round its sources.
  constexpr int looks_with_a_core = 128;
  // One that shares this core mostly answers within a turn or two. Each turn starts with a cold
  // TLB, so a visit to the engine's pages would cost half as much again.
  constexpr int yields_in_a_crowd = 3;
  if (!owner.crowded()) return {looks_with_a_core};
  if (!owner.lock().biased() || owner.blocker() == nullptr) return {};
  return {1, yields_in_a_crowd, &owner.blocker()->core()};
}

/// A rank that never has to wait must still advance its other operations.
inline constexpr std::uint64_t collectives_between_polls = 64;

/// For a routine that has just started the collective with this number.
[[gnu::always_inline]] inline board_patience patience_of(const routine& self,
                                                         std::uint64_t sequence) noexcept {
  engine& owner = access::owner(self);
  const bool at_leisure = access::is_awaited(self) && !owner.continuations_ready() &&
                          sequence % collectives_between_polls != 0;
  return at_leisure ? patience_of(owner) : board_patience{};
}

template <class Plan>
bool has_sequel(const Plan& plan) noexcept {
  if constexpr (requires { plan.has_sequel(); }) return plan.has_sequel();
  return false;
}

template <class Plan>
leftover after_rounds(const collective& call, const board_rounds& rounds, Plan& plan) {
  if (rounds.poisoned()) {
    throw error(errc::internal, name_of(call.kind), error::no_peer,
                "it failed on the rank that acts for this host");
  }
  if constexpr (requires { plan.sequel(call); }) {
    if (plan.has_sequel()) return plan.sequel(call);
  }
  return {};
}

template <class Plan>
routine continue_on_board(const communicator& comm, const collective& call, board_rounds rounds,
                          Plan plan) {
  routine& self = co_await this_routine{};
  if (call.calls_user_code()) self.keep_on_application_thread();
  rounds.lose_patience();
  board_wait wait(comm, rounds, call.site);
  do {
    co_await wait;
    wait.require_success(call.kind);
  } while (rounds.blocked(plan));
  if (leftover rest = after_rounds(call, rounds, plan)) co_await *rest;
}

template <class Plan>
leftover go_on(const collective& call, board_rounds& rounds, Plan& plan) {
  if (rounds.blocked(plan)) return continue_on_board(call.comm(), call, rounds, std::move(plan));
  return after_rounds(call, rounds, plan);
}

/// One step of a routine's collective. A rank that is alone on its host has nothing to do.
template <class Plan>
leftover start_on_board(const collective& call, Plan plan) {
  state_of(call.comm()).require_intact(name_of(call.kind));
  if (call.shared() == nullptr) return {};
  board_rounds rounds(*call.shared(), call.signature(),
                      patience_of(static_cast<const routine&>(*call.owner), call.sequence),
                      call.spoiled());
  return go_on(call, rounds, plan);
}

}  // namespace onward::detail
