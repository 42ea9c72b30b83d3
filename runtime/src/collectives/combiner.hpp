#pragma once

#include <cstddef>
#include <exception>

#include <onward/reduction.hpp>
#include <onward/routine.hpp>

#include "collectives/collective.hpp"

namespace onward::detail {

/// A reduction, as one routine applies it. Every routine that applies one, or that awaits such a
/// routine, makes a combiner first: that keeps the user's code on the application's threads.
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
      op_.combine(left, right, out, size / op_.element_size());
    } catch (const std::exception& thrown) {
      fail(std::string("the reduction threw: ") + thrown.what());
    } catch (...) {
      fail("the reduction threw");
    }
  }

  /// Puts the operand that stands for the lower ranks on the left.
  void ordered(bool mine_is_lower, const void* mine, const void* theirs, void* out,
               std::size_t size) const {
    (*this)(mine_is_lower ? mine : theirs, mine_is_lower ? theirs : mine, out, size);
  }

 private:
  void fail(const std::string& cause) const {
    self_.fail(error(errc::internal, name_of(call_.kind), error::no_peer, cause));
  }

  routine& self_;
  const reduction& op_;
  const collective& call_;
};

}  // namespace onward::detail
