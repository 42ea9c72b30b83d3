#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <new>

#include <onward/message.hpp>
#include <onward/recovery.hpp>

#include "core/lifecycle.hpp"
#include "core/request.hpp"
#include "data/datatype.hpp"

namespace onward::mpi {

struct request;
using request_slot = pool_slot<request>;

/// The part of a request that plain sends and receives do without.
struct request_extension : counted {
  /// Of an extended request: called once it is done, perhaps more than once. May throw.
  virtual void conclude(MPI_Status* /*status*/) {}
  /// Of an extended request: called once, as a wait or a test ends it. May throw.
  virtual void end() {}
  /// Of an extended request: MPI_Cancel.
  virtual void cancel(request_slot& /*slot*/) {}
  /// Of an extended request: MPI_Request_free. Returns whether it has seen to the slot itself.
  virtual bool free(request_slot& /*slot*/) { return false; }
  /// Of a persistent request: starts the work.
  virtual request_slot* launch(annotated* /*scope*/) { return nullptr; }

  virtual request_body* body() noexcept { return nullptr; }

  /// Of a persistent request: its current work, or null while it is inactive.
  request_slot* active = nullptr;
};

/// What a request handle names. Sends and receives live in the pool's slot itself, so starting
/// and completing them allocates nothing.
struct request {
  enum class form_t : std::uint8_t {
    sent,        ///< Nothing to wait for, to report or to release.
    send,        ///< `send` is alive.
    receive,     ///< `receive` is alive.
    extended,    ///< `extension` has the work, or its result.
    persistent,  ///< `extension` starts the work, each time as another request.
  };

  request() noexcept {}
  ~request() {}

  /// What completion waits for, or null.
  operation* pending = nullptr;
  form_t form = form_t::sent;
  ref<annotated> scope;
  ref<const datatype_object> type;  // Only if the buffer points to its layout.
  ref<request_extension> extension;
  union {
    send_operation send;
    receive_operation receive;
  };

  [[nodiscard]] bool done() const noexcept { return pending == nullptr || pending->done(); }
  /// Whether a wait for it is over. A receive from any source may then only be interrupted.
  [[nodiscard]] bool settled() const noexcept {
    return done() || (outlives_ranks && detail::is_interrupted(*pending));
  }
};

inline constinit slot_pool<request> requests;

/// A request in the form `sent`.
[[gnu::always_inline]] inline request_slot& new_request() {
  const critical_section guard;
  return requests.take(handle_kind::request);
}

inline MPI_Request handle_of_request(const request_slot& slot) noexcept {
  return from_bits<MPI_Request>(slot.live);
}

[[gnu::always_inline]] inline request_slot& request_of(MPI_Request handle) {
  request_slot* found = requests.find(to_bits(handle));
  if (found == nullptr) fail_on_handle(handle_kind::request, to_bits(handle));
  return *found;
}

/// The request that does a handle's work; null if the handle is null, wrong or inactive.
inline request_slot* find_work(MPI_Request handle) noexcept {
  request_slot* slot = requests.find(to_bits(handle));
  return slot != nullptr && slot->form == request::form_t::persistent ? slot->extension->active
                                                                      : slot;
}

/// Gives back a request whose operation is done.
[[gnu::always_inline]] inline void recycle(request_slot& slot) noexcept {
  if (slot.form != request::form_t::sent) {
    if (slot.form == request::form_t::receive) {
      slot.receive.~receive_operation();
    } else if (slot.form == request::form_t::send) {
      slot.send.~send_operation();
    }
    slot.form = request::form_t::sent;
    slot.pending = nullptr;
    slot.extension.reset();
    slot.type.reset();
    slot.scope.reset();
  }
  const critical_section guard;
  requests.give_back(slot);
}

/// recycle() for a receive, with less to look at.
[[gnu::always_inline]] inline void recycle_receive(request_slot& slot) noexcept {
  slot.receive.~receive_operation();
  slot.form = request::form_t::sent;
  slot.pending = nullptr;
  slot.type.reset();
  slot.scope.reset();
  const critical_section guard;
  requests.give_back(slot);
}

/// For work that nobody waits for. A job that outlives its ranks expects to lose messages to them.
bool failed_unexpectedly(const operation& work) noexcept;

/// Takes away the handle of a request that may be pending, and recycles it some time after it is
/// done. As nobody could learn of its failure, that is fatal.
void orphan(request_slot& slot);
/// Waits for the orphans whose scope is `chosen`, so that the program has their buffers back.
void complete_orphans(const std::function<bool(const annotated* scope)>& chosen, call_site site);

/// The request of a receive from MPI_PROC_NULL, which is done.
request_slot& received_from_nobody();

/// A persistent request. `starter` overrides launch().
MPI_Request publish_persistent(annotated& scope, ref<request_extension> starter);

}  // namespace onward::mpi
