#pragma once

// Carries out a collective, as a routine or as a blocking call. Both take the same description, so
// ranks that use different forms cannot choose different algorithms:
//
//   collective_terms terms
//   routine by_messages(comm, call)
//   auto on_board(comm, use)            Chooses a plan, and returns use(plan).
//   routine in_two_levels(comm, call)   These two only if its terms may ask for them.

#include <memory>
#include <optional>

#include "collectives/board_wait.hpp"
#include "collectives/collective.hpp"

namespace onward::detail {

template <class Description>
concept has_plans = requires(const Description& what, const communicator& comm) {
  what.on_board(comm, [](auto /*plan*/) {});
};

/// For a collective that is ready(). `what` must outlive the leftover.
template <class Description>
leftover start_steps(const collective& call, const Description& what) {
  if constexpr (requires { &Description::in_two_levels; }) {
    if (call.on_boards() && call.spans_hosts()) return what.in_two_levels(call.comm(), call);
  }
  if constexpr (has_plans<Description>) {
    const auto start = [&](auto plan) { return start_on_board(call, std::move(plan)); };
    if (call.on_boards()) return what.on_board(call.comm(), start);
  }
  return what.by_messages(call.comm(), call);
}

/// The usual collective on a free board is over after one round, without a wait. Nothing else runs
/// meanwhile, so it needs no record of its own. For any other this returns go_on(rounds, plan).
/// Requires the engine, and collective::can_take_board().
template <class Result, class Description, class GoOn>
[[gnu::always_inline]] inline Result try_at_once(const communicator& comm, const Description& what,
                                                 call_site site, board_patience patience,
                                                 GoOn go_on) {
  const collective_terms& terms = what.terms;
  const communicator_state& whole = state_of(comm);
  collective_state& state = *whole.collectives;
  const std::uint64_t sequence = state.started;
  const auto record = [&]() __attribute__((always_inline)) {
    // Member by member: the copy of a record that has just been made would stall.
    collective_record& call = state.log->next_finished();
    call.context = whole.context;
    call.sequence = state.started++;
    call.size = terms.size;
    call.site.text = site.text;
    call.site.line = site.line;
    call.root = terms.root;
    call.kind = terms.kind;
    ++state.finished;
    tally(counter::board_collectives);
    return Result();
  };
  return what.on_board(
      comm, [&](auto plan) __attribute__((always_inline)) {
        board_rounds rounds(*state.shared, signature_of(terms.kind, sequence, terms.digest()),
                            patience);
        if (plan.rounds() == 1) {
          try {
            if (!rounds.blocked_in_round(plan) && !has_sequel(plan)) return record();
          } catch (...) {
            record();
            throw;
          }
          rounds.lose_patience();
        }
        return go_on(rounds, std::move(plan));
      });
}

/// What the routine of any collective holds. It needs a coroutine only for what has to wait.
class collective_opening : public routine::opening {
 protected:
  explicit collective_opening(const communicator& comm) noexcept : comm_(comm) {}

  /// Takes the collective's place in the order, and then has it start().
  leftover enter(routine& self, const collective_terms& terms);
  virtual leftover start(const collective& call) = 0;

  template <class Plan>
  [[gnu::noinline]] leftover take_over(routine& self, collective_terms terms, board_rounds rounds,
                                       Plan plan) {
    return go_on(call_.emplace(comm_, self, terms, collective::take_board{}), rounds, plan);
  }

  communicator comm_;

 private:
  static routine start_later(const communicator& comm, collective_opening& self, collective& call);

  std::optional<collective> call_;
};

template <class Description>
class opening_of final : public collective_opening {
 public:
  template <class Describe>
  [[gnu::always_inline]] opening_of(const communicator& comm, Describe describe)
      : collective_opening(comm), what_(describe()) {}

 private:
  leftover begin(routine& self) override {
    if constexpr (has_plans<Description>) {
      const communicator_state& whole = state_of(comm_);
      if (what_.terms.suits_board && collective::can_take_board(whole)) [[likely]] {
        return try_at_once<leftover>(
            comm_, what_, self.site(), patience_of(self, whole.collectives->started),
            [&](board_rounds rounds, auto plan) __attribute__((always_inline)) {
              return take_over(self, what_.terms, rounds, std::move(plan));
            });
      }
    }
    return enter(self, what_.terms);
  }
  leftover start(const collective& call) override { return start_steps(call, what_); }

  Description what_;
};

/// `describe` returns the description, which is so made in its place, and never moves.
template <class Describe>
[[gnu::always_inline]] inline routine routine_for(const communicator& comm, call_site site,
                                                  Describe describe) {
  return access::open_with(*state_of(comm).owner, site,
                           std::make_unique<opening_of<decltype(describe())>>(comm, describe));
}

/// The rest of a blocking collective, with a record for diagnosis. The caller holds the engine.
template <class Plan>
[[gnu::noinline]] void finish_on_board(const communicator& comm, collective_terms terms,
                                       call_site site, board_rounds rounds, Plan plan) {
  static_assert(
      !requires { plan.has_sequel(); }, "a sequel needs a routine");
  board_wait wait(comm, rounds, site);
  const collective call(comm, wait, terms, collective::take_board{});
  while (rounds.blocked(plan)) {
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
  wait_or_throw(routine_for(comm, site, [&] { return what; }), site);
}

/// While the board is free this needs no routine. Throws if the collective fails.
template <class Description>
[[gnu::always_inline]] inline void run_blocking(const communicator& comm, const Description& what,
                                                call_site site) {
  const communicator_state& whole = state_of(comm);
  engine& owner = *whole.owner;
  bool done = false;
  {
    const engine::guard hold(owner);
    if (what.terms.suits_board && collective::can_take_board(whole)) [[likely]] {
      const std::uint64_t sequence = whole.collectives->started;
      try_at_once<void>(
          comm, what, site,
          patience_of(owner), [&](board_rounds rounds, auto plan) __attribute__((always_inline)) {
            finish_on_board(comm, what.terms, site, rounds, std::move(plan));
          });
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
