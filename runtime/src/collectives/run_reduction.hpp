#pragma once

// Routines for the descriptions that are made from (comm, in, out, op, term), and refer to `op`.

#include "collectives/buffers.hpp"
#include "collectives/run.hpp"

namespace onward::detail {

struct own_reduction {
  reduction kept;
};

template <class Description>
struct with_own_reduction : private own_reduction, Description {
  template <class Term>
  [[gnu::always_inline]] with_own_reduction(const communicator& comm, const const_buffer& in,
                                            const mutable_buffer& out, const reduction& how,
                                            Term&& term)
      : own_reduction{how}, Description(comm, in, out, kept, std::forward<Term>(term)) {}
};

/// Works on plain bytes: a copy of `in` if that has a shape, and a stand-in for `out`.
template <class Description, class Term>
routine run_staged(communicator comm, const_buffer in, mutable_buffer out, reduction op,
                   Term term) {
  routine& self = co_await this_routine{};
  if (op.calls_user_code()) self.keep_on_application_thread();
  const packed_input operand(in);
  scratch result(out.size);
  const mutable_buffer stand_in = out.size != 0 ? result.all() : mutable_buffer{};
  const Description what(comm, operand.bytes(), stand_in, op, std::move(term));
  collective call(comm, self, what.terms);
  if (!call.ready()) co_await call.prepare();
  if (leftover rest = start_steps(call, what)) co_await *rest;
  if (!call.spoiled()) copy_unless_in_place(stand_in, out);
}

template <class Description, class Term>
[[gnu::always_inline]] inline routine start_reduction(const communicator& comm, call_site site,
                                                      bool staged, const const_buffer& in,
                                                      const mutable_buffer& out,
                                                      const reduction& op, Term term) {
  if (staged) [[unlikely]] {
    return named(site, run_staged<Description>(comm, in, out, op, std::move(term)));
  }
  return routine_for(comm, site, [&] {
    return with_own_reduction<Description>(comm, in, out, op, std::move(term));
  });
}

inline bool have_shapes(const const_buffer& in, const mutable_buffer& out) noexcept {
  return in.shape != nullptr || out.shape != nullptr;
}

}  // namespace onward::detail
