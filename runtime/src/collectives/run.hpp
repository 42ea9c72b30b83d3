#pragma once

// Carries out a collective that may use a board, as a routine or as a blocking call. Both take the
// same description, so ranks that use different forms cannot choose different algorithms:
//
//   collective_terms terms
//   auto on_board(comm, use)            Chooses a plan, and returns use(plan).
//   routine by_messages(comm, call)

#include "collectives/board_rounds.hpp"

namespace onward::detail {

/// A wait fails only once the communicator is broken. The board is then never touched again, as the
/// ranks no longer agree on its round.
template <class Plan>
routine run_on_board(const communicator& comm, const collective& call, Plan plan) {
  board_rounds rounds(*call.shared(), call.signature());
  board_wait wait(comm, call.site);
  while (rounds.blocked(plan)) {
    wait.expect(*call.shared(), rounds.awaited());
    co_await wait;
    wait.require_success(call.kind);
  }
}

template <class Description>
routine run_as_routine(communicator comm, Description what) {
  routine& self = co_await this_routine{};
  collective call(comm, self, what.terms);
  if (what.terms.calls_user_code) self.keep_on_application_thread();
  if (!call.ready()) co_await call.prepare();
  const auto start = [&](auto plan) { return run_on_board(comm, call, std::move(plan)); };
  routine work =
      call.shared() != nullptr ? what.on_board(comm, start) : what.by_messages(comm, call);
  co_await work;
}

/// The rest of a blocking collective, with a record for diagnosis. The caller holds the engine.
template <class Plan>
[[gnu::noinline]] void finish_on_board(const communicator& comm, collective_terms terms,
                                       call_site site, board_rounds rounds, bool stuck, Plan plan) {
  board_wait wait(comm, site);
  const collective call(comm, wait, terms, collective::take_board{});
  for (; stuck || rounds.blocked(plan); stuck = false) {
    wait.expect(*call.shared(), rounds.awaited());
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

/// While the board is free this needs no coroutine. Throws if the collective fails.
template <class Description>
[[gnu::always_inline]] inline void run_blocking(const communicator& comm, const Description& what,
                                                call_site site) {
  // A peer that has a core answers sooner than the engine can go round its sources.
  constexpr int looks_with_a_core = 128;
  // One that shares this core mostly answers within a turn or two. Each turn starts with a cold
  // TLB, so a visit to the engine's pages would cost half as much again.
  constexpr int yields_in_a_crowd = 3;
  // A rank that never has to wait must still advance its other operations.
  constexpr std::uint64_t collectives_between_polls = 64;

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
                            owner.crowded() ? 1 : looks_with_a_core,
                            owner.crowded() && owner.lock().biased() ? yields_in_a_crowd : 0);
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
