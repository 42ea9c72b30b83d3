#pragma once

#include <cstddef>
#include <exception>
#include <string>

#include <onward/reduction.hpp>
#include <onward/routine.hpp>

#include "collectives/checks.hpp"
#include "collectives/collective.hpp"

namespace onward::detail {

/// Inside a catch block.
[[noreturn, gnu::cold]] inline void blame_reduction(collective_kind kind) {
  std::string cause = "the reduction threw";
  try {
    throw;
  } catch (const std::exception& thrown) {
    cause.append(": ").append(thrown.what());
  } catch (...) {
    cause += " something that is no std::exception";
  }
  throw error(errc::internal, name_of(kind), error::no_peer, cause);
}

/// On `size` bytes. Throws an error if the user's function throws anything.
[[gnu::always_inline]] inline void apply_reduction(collective_kind kind, const reduction& op,
                                                   const void* left, const void* right, void* out,
                                                   std::size_t size) {
  try {
    op.combine(left, right, out, elements_in(size, op));
  } catch (...) {
    blame_reduction(kind);
  }
}

/// A reduction, as a routine applies it between messages. It keeps the user's code on the
/// application's threads.
class combiner {
 public:
  combiner(routine& self, const reduction& op, const collective& call) noexcept
      : self_(self), op_(op), call_(call) {
    if (op.calls_user_code()) self.keep_on_application_thread();
  }

  /// An exception fails the routine. The user's code never sees what a failed step left unwritten.
  void operator()(const void* left, const void* right, void* out, std::size_t size) const {
    if (size == 0 || call_.spoiled()) return;
    try {
      apply_reduction(call_.kind, op_, left, right, out, size);
    } catch (const error& failure) {
      self_.fail(failure);
    }
  }

  /// Puts the operand that stands for the lower ranks on the left.
  void ordered(bool mine_is_lower, const void* mine, const void* theirs, void* out,
               std::size_t size) const {
    (*this)(mine_is_lower ? mine : theirs, mine_is_lower ? theirs : mine, out, size);
  }

 private:
  routine& self_;
  const reduction& op_;
  const collective& call_;
};

}  // namespace onward::detail
