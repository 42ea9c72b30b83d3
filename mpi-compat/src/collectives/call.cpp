#include "collectives/call.hpp"

#include <optional>

#include <onward/recovery.hpp>

namespace onward::mpi {
namespace {

/// Collectives match in the order of their starts, but ranks may start persistent ones in any
/// order. So each has a duplicate of the communicator to itself, which is ordered by the _init
/// call.
class persistent_collective final : public request_body {
 public:
  using maker = std::function<routine(const communicator&)>;

  persistent_collective(const communicator& parent, maker make,
                        std::vector<ref<const counted>> held, bool calls_user_code, call_site site)
      : held_(std::move(held)),
        parent_(parent),
        make_(std::move(make)),
        calls_user_code_(calls_user_code),
        duplicating_(duplicate_parent(parent_, own_, site)) {
    duplicating_.set_site(site);
    duplicating_.start();
  }

  operation* start() override {
    work_.reset();
    const bool ready = duplicating_.done() && !duplicating_.failed();
    work_.emplace(ready ? make_(own_) : after_duplicating(parent_, *this));
    work_->set_site(duplicating_.site());
    work_->start();
    return &*work_;
  }

 private:
  static routine duplicate_parent(const communicator& parent, communicator& own, call_site site) {
    routine work = duplicate(parent, own, site);
    co_await work;
    if (!work.failed()) detail::revoke_with(own, parent);
  }

  static routine after_duplicating(const communicator& /*parent*/, persistent_collective& self) {
    if (self.calls_user_code_) (co_await detail::this_routine{}).keep_on_application_thread();
    co_await self.duplicating_;
    if (self.duplicating_.failed()) co_return;
    routine work = self.make_(self.own_);
    work.set_site(self.duplicating_.site());
    co_await work;
  }

  std::vector<ref<const counted>> held_;
  communicator parent_;
  communicator own_;
  maker make_;
  bool calls_user_code_;
  routine duplicating_;
  std::optional<routine> work_;
};

}  // namespace

int unusual_root(const communicator& comm, int root) {
  if (comm.is_inter() && root == MPI_ROOT) return this_root;
  if (comm.is_inter() && root == MPI_PROC_NULL) return null_peer;
  fail(MPI_ERR_ROOT, "the root %d is not in the %s, whose ranks are 0 to %d", root,
       comm.is_inter() ? "remote group" : "communicator", comm.peer_count() - 1);
}

void collective_call::start(routine&& work) {
  *form_.request = start_request(comm_, std::move(work), form_.site, keep(std::move(held_)));
}

void collective_call::prepare(std::function<routine(const communicator&)> make) {
  *form_.request = persistent_request(comm_, std::make_unique<persistent_collective>(
                                                 ordered_for(form_, comm_), std::move(make),
                                                 std::move(held_), calls_user_code_, form_.site));
}

}  // namespace onward::mpi
