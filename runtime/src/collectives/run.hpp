#pragma once

// Carries out a collective that may use a board, as a routine or as a blocking call. Both take the
// same description, so ranks that use different forms cannot choose different algorithms:
//
//   collective_terms terms
//   auto on_board(comm, use)            Chooses a plan, and returns use(plan).
//   routine in_two_levels(comm, call)   Only if its terms may ask for that.
//   routine by_messages(comm, call)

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

/// What is left of some work after its start, if it could not be finished at once.
using leftover = std::optional<routine>;

inline void require_no_poison(const board_rounds& rounds, const collective& call) {
  if (!rounds.poisoned()) [[likely]] {
    return;
  }
  throw error(errc::internal, name_of(call.kind), error::no_peer,
              "it failed on the rank that acts for this host");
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
  require_no_poison(rounds, call);
}

/// Out of line, so that a collective that is done at once copies no plan.
template <class Plan>
[[gnu::noinline]] leftover leave_for_later(const collective& call, const board_rounds& rounds,
                                           Plan& plan) {
  return continue_on_board(call.comm(), call, rounds, std::move(plan));
}

/// One step of a routine's collective. A rank that is alone on its host has nothing to do.
template <class Plan>
[[gnu::always_inline]] inline leftover start_on_board(const collective& call, Plan&& plan) {
  const communicator_state& whole = state_of(call.comm());
  if (whole.is_broken()) whole.require_intact(name_of(call.kind));
  if (call.shared() == nullptr) return {};
  engine& owner = *whole.owner;
  const bool at_leisure = access::is_awaited(static_cast<const routine&>(*call.owner)) &&
                          !owner.continuations_ready() &&
                          call.sequence % collectives_between_polls != 0;
  board_rounds rounds(*call.shared(), call.signature(),
                      at_leisure ? patience_of(owner) : board_patience{}, call.spoiled());
  if (plan.rounds() == 1 ? rounds.blocked_in_round(plan) : rounds.blocked(plan)) {
    return leave_for_later(call, rounds, plan);
  }
  require_no_poison(rounds, call);
  return {};
}

/// For a collective that is ready(). `what` must outlive the leftover.
template <class Description>
[[gnu::always_inline]] inline leftover start_steps(const collective& call,
                                                   const Description& what) {
  if (!call.on_boards()) return what.by_messages(call.comm(), call);
  if constexpr (requires { &Description::in_two_levels; }) {
    if (call.spans_hosts()) return what.in_two_levels(call.comm(), call);
  }
  return what.on_board(
      call.comm(), [&](auto&& plan)
                       __attribute__((always_inline)) { return start_on_board(call, plan); });
}

template <class Description>
routine run_as_routine(communicator comm, Description what) {
  routine& self = co_await this_routine{};
  collective call(comm, self, what.terms);
  if (!call.ready()) co_await call.prepare();
  if (leftover rest = start_steps(call, what)) co_await *rest;
}

/// The rest of a blocking collective, with a record for diagnosis. The caller holds the engine.
template <class Plan>
[[gnu::noinline]] void finish_on_board(const communicator& comm, collective_terms terms,
                                       call_site site, board_rounds rounds, bool stuck, Plan plan) {
  board_wait wait(comm, rounds, site);
  const collective call(comm, wait, terms, collective::take_board{});
  for (; stuck || rounds.blocked(plan); stuck = false) {
    wait.block_outside_engine();
    wait.require_success(terms.kind);
  }
}

inline void wait_or_throw(routine whole, call_site site) {
  whole.set_site(site);
  whole.wait();
  whole.await_resume();
}

template <class Description>
[[gnu::noinline]] void run_and_wait(const communicator& comm, const Description& what,
                                    call_site site) {
  wait_or_throw(run_as_routine(comm, what), site);
}

/// While the board is free this needs no coroutine. Throws if the collective fails. It must not
/// call the user's code.
template <class Description>
[[gnu::always_inline]] inline void run_blocking(const communicator& comm, const Description& what,
                                                call_site site) {
  const collective_terms& terms = what.terms;
  const communicator_state& whole = state_of(comm);
  engine& owner = *whole.owner;
  bool done = false;
  {
    const engine::guard hold(owner);
    if (terms.suits_board && collective::can_take_board(whole)) [[likely]] {
      collective_state& state = *whole.collectives;
      const std::uint64_t sequence = state.started;
      const auto run = [&](auto plan) __attribute__((always_inline)) {
        board_rounds rounds(*state.shared, signature_of(terms.kind, sequence, terms.digest()),
                            patience_of(owner));
        const bool single = plan.rounds() == 1;
        if (!single || rounds.blocked_in_round(plan)) {
          return finish_on_board(comm, terms, site, rounds, single, std::move(plan));
        }
        state.record_at_once({whole.context, sequence, terms.size, site, terms.root, terms.kind});
      };
      what.on_board(comm, run);
      if (sequence % collectives_between_polls != 0) return;
      done = true;
    }
  }
  if (done) {
    owner.progress();
  } else {
    run_and_wait(comm, what, site);
  }
}

}  // namespace onward::detail
