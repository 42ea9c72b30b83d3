#pragma once

#include "collectives/buffers.hpp"
#include "collectives/combiner.hpp"
#include "collectives/run.hpp"

namespace onward::detail {

/// Like run_as_routine(), for a description that has `operands` and is made from these arguments.
/// It keeps the reduction alive, guards the user's code, and packs buffers that have a shape.
template <class Description, class Term>
routine run_reduction(communicator comm, const_buffer in, mutable_buffer out, reduction op,
                      Term term) {
  routine& self = co_await this_routine{};
  const packed_input operand(in);
  packed_output result(out);
  Description what(comm, operand.bytes(), result.bytes(), op, term);
  collective call(comm, self, what.terms);
  const combiner guard(self, op, call);
  what.operands.guard = &guard;
  if (!call.ready()) co_await call.prepare();
  if (leftover rest = start_steps(call, what)) co_await *rest;
  if (!call.spoiled()) result.flush();
}

}  // namespace onward::detail
