// How long the handle of a derived datatype lasts. Callbacks receive it, so it must be valid
// whenever one can run.

#include "core/entry.hpp"
#include "data/type_maps.hpp"
#include "traits.hpp"

namespace onward::mpi {
namespace {

bool has_handle(const datatype_object& type) noexcept {
  return type.handle_copies != 0 || type.handle_loans != 0;
}

void end_unused_handle(const datatype_object& type) noexcept {
  if (!has_handle(type)) directory_of(datatype_object::kind).remove(type.handle);
}

class handle_loan final : public counted {
 public:
  explicit handle_loan(datatype_object& type) noexcept : type_(type) {
    const critical_section guard;
    ++type_.handle_loans;
  }
  ~handle_loan() override {
    const critical_section guard;
    --type_.handle_loans;
    end_unused_handle(type_);
  }

 private:
  datatype_object& type_;  // Its handle owns it.
};

}  // namespace

// Types may be nested more deeply than the stack allows, so the outermost destructor ends them all.
datatype_object::~datatype_object() {
  static thread_local std::vector<ref<const datatype_object>>* outermost = nullptr;
  std::vector<ref<const datatype_object>> parts;
  auto& list = outermost != nullptr ? *outermost : parts;
  for (const member& each : std::exchange(members, {})) list.push_back(each.type);
  for (const ref<datatype_object>& each : std::exchange(recipe.types, {})) list.emplace_back(each);
  if (outermost != nullptr) return;
  outermost = &parts;
  while (!parts.empty()) {
    const ref<const datatype_object> last = std::move(parts.back());
    parts.pop_back();
  }
  outermost = nullptr;
}

MPI_Datatype publish_type(type_map map, type_recipe recipe) {
  return share_type(*make_ref<datatype_object>(std::move(map), std::move(recipe)));
}

MPI_Datatype share_type(datatype_object& type) {
  if (type.permanent()) return handle_of(type);
  const critical_section guard;
  if (!has_handle(type)) type.handle = to_bits(publish(ref(type)));
  ++type.handle_copies;
  return handle_of(type);
}

void unshare_type(MPI_Datatype& handle) {
  const critical_section guard;
  datatype_object& type = type_of(handle);
  if (type.handle_copies == 0)
    fail(MPI_ERR_TYPE, "the datatype was freed through another copy of it");
  --type.handle_copies;
  end_unused_handle(type);
  handle = MPI_DATATYPE_NULL;
}

ref<const counted> borrow_handle(MPI_Datatype handle) {
  datatype_object& type = type_of(handle);
  if (type.permanent()) return {};
  return make_ref<handle_loan>(type);
}

const datatype_object& unready_type(MPI_Datatype handle, MPI_Count count) {
  // MPICH does not look at the datatype of no elements.
  if (abi::like_mpich && count == 0 && handle == MPI_DATATYPE_NULL) return type_of(MPI_BYTE);
  type_of(handle);
  fail(MPI_ERR_TYPE, "the datatype is not committed; call MPI_Type_commit");
}

mutable_buffer any_buffer(const void* base, MPI_Count count, const datatype_object& type) {
  const std::size_t bytes = bytes_in(count, type.shape.size());
  if (base == MPI_IN_PLACE) fail(MPI_ERR_BUFFER, "MPI_IN_PLACE is not allowed for this buffer");
  if (base == nullptr && bytes != 0 && type.shape.true_lower_bound() == 0) {
    fail(MPI_ERR_BUFFER, "the buffer is a null pointer, but the count is not 0");
  }
  return type.shape.view(const_cast<void*>(base), count);
}

}  // namespace onward::mpi
