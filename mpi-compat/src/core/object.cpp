#include "core/object.hpp"

#include <mutex>

#include "core/entry.hpp"
#include "traits.hpp"

namespace onward::mpi {
namespace {

std::recursive_mutex layer_mutex;

struct kind_facts {
  const char* noun;
  const char* null_name;
  handle_bits null;
  int error_class;
};

kind_facts facts_of(handle_kind kind) noexcept {
  switch (kind) {
    case handle_kind::comm:
      return {"communicator", "MPI_COMM_NULL", to_bits(MPI_COMM_NULL), MPI_ERR_COMM};
    case handle_kind::group:
      return {"group", "MPI_GROUP_NULL", to_bits(MPI_GROUP_NULL), MPI_ERR_GROUP};
    case handle_kind::datatype:
      return {"datatype", "MPI_DATATYPE_NULL", to_bits(MPI_DATATYPE_NULL), MPI_ERR_TYPE};
    case handle_kind::file:
      return {"file", "MPI_FILE_NULL", to_bits(MPI_FILE_NULL), MPI_ERR_FILE};
    case handle_kind::errhandler:
      return {"error handler", "MPI_ERRHANDLER_NULL", to_bits(MPI_ERRHANDLER_NULL), MPI_ERR_ARG};
    case handle_kind::op:
      return {"operation", "MPI_OP_NULL", to_bits(MPI_OP_NULL), MPI_ERR_OP};
    case handle_kind::info:
      return {"info object", "MPI_INFO_NULL", to_bits(MPI_INFO_NULL), MPI_ERR_INFO};
    case handle_kind::window:
      return {"window", "MPI_WIN_NULL", to_bits(MPI_WIN_NULL), MPI_ERR_WIN};
    case handle_kind::keyval:
      return {"attribute key", "MPI_KEYVAL_INVALID", to_bits(MPI_KEYVAL_INVALID), MPI_ERR_KEYVAL};
    case handle_kind::message:
      return {"message", "MPI_MESSAGE_NULL", to_bits(MPI_MESSAGE_NULL), MPI_ERR_REQUEST};
    case handle_kind::session:
      return {"session", "MPI_SESSION_NULL", to_bits(MPI_SESSION_NULL), MPI_ERR_SESSION};
    case handle_kind::request:
      break;
  }
  return {"request", "MPI_REQUEST_NULL", to_bits(MPI_REQUEST_NULL), MPI_ERR_REQUEST};
}

}  // namespace

void critical_section::lock() noexcept { layer_mutex.lock(); }
void critical_section::unlock() noexcept { layer_mutex.unlock(); }

object* directory::find_displaced(handle_bits bits) const noexcept {
  std::uint8_t i = hash(bits);
  while (predefined_[i].bits != bits && predefined_[i].target != nullptr) ++i;
  return predefined_[i].target;
}

void directory::define(handle_bits bits, object& target) {
  std::uint8_t i = hash(bits);
  for (; predefined_[i].target != nullptr; ++i) {
    if (predefined_[i].bits == bits) return;  // A synonym, such as MPI_LONG_LONG_INT.
  }
  predefined_[i] = {bits, &target};
  target.retain();
  if (target.handle == 0) target.handle = bits;
}

handle_bits directory::add(handle_kind kind, object& target) {
  const critical_section guard;
  auto& slot = dynamic_.take(kind);
  slot.target = &target;
  target.retain();
  if (target.handle == 0) target.handle = slot.live;
  return slot.live;
}

void directory::remove(handle_bits bits) noexcept {
  object* target = nullptr;
  {
    const critical_section guard;
    auto* slot = dynamic_.find(bits);
    if (slot == nullptr) return;
    target = std::exchange(slot->target, nullptr);
    dynamic_.give_back(*slot);
  }
  target->release();
}

void directory::close() noexcept {
  for (fixed_entry& entry : predefined_) {
    if (entry.target != nullptr) std::exchange(entry, {}).target->release();
  }
  // These objects stay: one that the program never freed may need its peers in order to end.
  dynamic_.end_all_handles();
}

handle_bits null_handle(handle_kind kind) noexcept { return facts_of(kind).null; }

void fail_on_handle(handle_kind kind, handle_bits bits) {
  if (!outlives_job(kind)) the_job();  // The likelier cause, if it fails.
  const kind_facts facts = facts_of(kind);
  if (bits == facts.null) fail(facts.error_class, "the %s is %s", facts.noun, facts.null_name);
  if (dynamic_handle::is(bits) && dynamic_handle::kind(bits) == kind) {
    fail(facts.error_class, "the %s %#zx no longer exists: it was %s through another copy of it",
         facts.noun, bits, kind == handle_kind::request ? "completed or freed" : "freed");
  }
  fail(facts.error_class,
       "%#zx is no %s that Onward knows; check that it is initialised, that the arguments are in "
       "order, and that the program was compiled for the %s ABI",
       bits, facts.noun, abi::name);
}

}  // namespace onward::mpi
