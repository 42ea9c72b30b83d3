#include "collectives/run.hpp"

namespace onward::detail {

leftover collective_opening::enter(routine& self, const collective_terms& terms) {
  if (terms.calls_user_code) self.keep_on_application_thread();
  collective& call = call_.emplace(comm_, self, terms);
  return call.ready() ? start(call) : start_later(comm_, *this, call);
}

routine collective_opening::start_later(const communicator& /*comm*/, collective_opening& self,
                                        collective& call) {
  co_await call.prepare();
  if (leftover rest = self.start(call)) co_await *rest;
}

}  // namespace onward::detail
