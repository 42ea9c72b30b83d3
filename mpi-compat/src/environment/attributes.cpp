// Attributes and names of communicators, datatypes and windows.

#include <algorithm>
#include <optional>

#include "core/comm.hpp"
#include "core/entry.hpp"
#include "core/object.hpp"
#include "core/text.hpp"
#include "data/datatype.hpp"
#include "traits.hpp"
#include "windows/window.hpp"

namespace onward::mpi {
namespace {

class keyval_object : public object {
 public:
  using handle_type = int;
  static constexpr handle_kind kind = handle_kind::keyval;

  explicit keyval_object(handle_kind owners) noexcept : owner_kind(owners) {}

  /// The value for a duplicate of `owner`, if it is to have one.
  virtual std::optional<void*> copy(handle_bits owner, void* value) const = 0;
  virtual void dispose(handle_bits owner, void* value) const = 0;

  const handle_kind owner_kind;
  // The standard keeps a freed key valid for the attributes that still use it, so its handle ends
  // only after them. Both need the critical section.
  bool freed = false;
  std::size_t attributes = 0;
};

void retire_if_unused(const keyval_object& key) noexcept {
  if (key.freed && key.attributes == 0) directory_of(keyval_object::kind).remove(key.handle);
}

void check_callback(int code, const char* which) {
  if (code != MPI_SUCCESS) fail(code, "an attribute's %s callback returned %d", which, code);
}

template <class Handle>
class keyval_for final : public keyval_object {
 public:
  using copy_function = int(Handle, int, void*, void*, void*, int*);
  using delete_function = int(Handle, int, void*, void*);

  keyval_for(handle_kind owners, copy_function* on_copy, delete_function* on_delete,
             void* extra) noexcept
      : keyval_object(owners), on_copy_(on_copy), on_delete_(on_delete), extra_(extra) {}

  std::optional<void*> copy(handle_bits owner, void* value) const override {
    if (on_copy_ == nullptr) return std::nullopt;
    // In the standard ABI this is no function, but one small number for all kinds.
    if (to_bits(on_copy_) == to_bits(MPI_COMM_DUP_FN)) return value;
    void* copied = nullptr;
    int wanted = 0;
    check_callback(
        on_copy_(from_bits<Handle>(owner), from_bits<int>(handle), extra_, value, &copied, &wanted),
        "copy");
    return wanted != 0 ? std::optional(copied) : std::nullopt;
  }

  void dispose(handle_bits owner, void* value) const override {
    if (on_delete_ == nullptr) return;
    check_callback(on_delete_(from_bits<Handle>(owner), from_bits<int>(handle), value, extra_),
                   "delete");
  }

 private:
  copy_function* on_copy_;
  delete_function* on_delete_;
  void* extra_;
};

bool is_predefined_key(int key) noexcept {
  constexpr std::array keys{MPI_TAG_UB,          MPI_HOST,      MPI_IO,
                            MPI_WTIME_IS_GLOBAL, MPI_APPNUM,    MPI_UNIVERSE_SIZE,
                            MPI_LASTUSEDCODE,    MPI_WIN_BASE,  MPI_WIN_SIZE,
                            MPI_WIN_DISP_UNIT,   MPI_WIN_MODEL, MPI_WIN_CREATE_FLAVOR};
  return std::find(keys.begin(), keys.end(), key) != keys.end();
}

keyval_object& users_key(int key, handle_kind owners) {
  if (is_predefined_key(key)) fail(MPI_ERR_KEYVAL, "a predefined attribute can only be read");
  auto& found = lookup<keyval_object>(key);
  if (found.owner_kind != owners) {
    fail(MPI_ERR_KEYVAL, "the attribute key was created for another kind of object");
  }
  return found;
}

keyval_object& unfreed_key(int key, handle_kind owners) {
  const critical_section guard;
  keyval_object& found = users_key(key, owners);
  if (found.freed) {
    fail(MPI_ERR_KEYVAL, "the attribute key was freed; its attributes can only be read or deleted");
  }
  return found;
}

std::optional<void*> attribute_value(const annotated& owner, const object& key) {
  const critical_section guard;
  for (const annotated::attribute& candidate : owner.attributes) {
    if (candidate.key.get() == &key) return candidate.value;
  }
  return std::nullopt;
}

void add_attribute(annotated& owner, const ref<object>& key, void* value) {
  const critical_section guard;
  owner.attributes.push_back({key, value});
  ++static_cast<keyval_object&>(*key).attributes;
}

/// If the callback fails, the attribute stays.
void remove_attribute(annotated& owner, const ref<object>& key) {
  const std::optional<void*> value = attribute_value(owner, *key);
  if (!value) return;
  auto& keyval = static_cast<keyval_object&>(*key);
  keyval.dispose(owner.handle, *value);
  const critical_section guard;
  keyval.attributes -=
      std::erase_if(owner.attributes, [&](const auto& a) { return a.key.get() == key.get(); });
  retire_if_unused(keyval);
}

void free_keyval(handle_kind owners, int& key) {
  const critical_section guard;
  // MPICH lets a key be freed again while attributes use it, as a delete callback may do.
  keyval_object& found = abi::like_mpich ? users_key(key, owners) : unfreed_key(key, owners);
  found.freed = true;
  retire_if_unused(found);
  key = MPI_KEYVAL_INVALID;
}

}  // namespace

void copy_attributes(annotated& from, annotated& to) {
  std::vector<annotated::attribute> originals;
  {
    const critical_section guard;
    originals = from.attributes;
  }
  for (const auto& [key, value] : originals) {
    if (const auto copied = static_cast<const keyval_object&>(*key).copy(from.handle, value)) {
      add_attribute(to, key, *copied);
    }
  }
}

// Newest first, as the standard demands of MPI_COMM_SELF. A callback may delete others.
void delete_attributes(annotated& owner) {
  while (!owner.attributes.empty()) {
    const ref<object> key = owner.attributes.back().key;
    remove_attribute(owner, key);
  }
}

void mpi_comm_create_keyval(MPI_Comm_copy_attr_function* on_copy,
                            MPI_Comm_delete_attr_function* on_delete, int& key, void* extra) {
  key = publish(make_ref<keyval_for<MPI_Comm>>(handle_kind::comm, on_copy, on_delete, extra));
}

void mpi_type_create_keyval(MPI_Type_copy_attr_function* on_copy,
                            MPI_Type_delete_attr_function* on_delete, int& key, void* extra) {
  key =
      publish(make_ref<keyval_for<MPI_Datatype>>(handle_kind::datatype, on_copy, on_delete, extra));
}

void mpi_win_create_keyval(MPI_Win_copy_attr_function* on_copy,
                           MPI_Win_delete_attr_function* on_delete, int& key, void* extra) {
  key = publish(make_ref<keyval_for<MPI_Win>>(handle_kind::window, on_copy, on_delete, extra));
}

void mpi_comm_free_keyval(int& key) { free_keyval(handle_kind::comm, key); }
void mpi_type_free_keyval(int& key) { free_keyval(handle_kind::datatype, key); }
void mpi_win_free_keyval(int& key) { free_keyval(handle_kind::window, key); }

template <class Owner>
void mpi_set_attr(Owner& owner, int key, void* value) {
  const ref<object> found(unfreed_key(key, Owner::kind));
  remove_attribute(owner, found);
  add_attribute(owner, found, value);
}

template <class Owner>
void mpi_get_attr(Owner& owner, int key, void*& value, int& present) {
  if (is_predefined_key(key)) {
    present = owner.builtin_attribute(key, value);
    return;
  }
  const std::optional<void*> found = attribute_value(owner, users_key(key, Owner::kind));
  present = found.has_value();
  if (found) value = *found;
}

template <class Owner>
void mpi_delete_attr(Owner& owner, int key) {
  remove_attribute(owner, ref<object>(users_key(key, Owner::kind)));
}

void mpi_set_name(annotated& owner, const char* name) {
  const std::string_view text = text_argument(name, "name").substr(0, MPI_MAX_OBJECT_NAME - 1);
  const critical_section guard;
  owner.name = text.substr(0, text.find_last_not_of(' ') + 1);
}

void mpi_comm_get_name(MPI_Comm handle, char* name, int& length) {
  const critical_section guard;
  length = copy_text(handle == MPI_COMM_NULL ? "MPI_COMM_NULL" : comm_of(handle).name, name,
                     MPI_MAX_OBJECT_NAME, "name");
}

void mpi_type_get_name(MPI_Datatype handle, char* name, int& length) {
  const critical_section guard;
  length = copy_text(handle == MPI_DATATYPE_NULL ? "MPI_DATATYPE_NULL" : type_of(handle).name, name,
                     MPI_MAX_OBJECT_NAME, "name");
}

void mpi_win_get_name(MPI_Win handle, char* name, int& length) {
  const critical_section guard;
  length = copy_text(handle == MPI_WIN_NULL ? "MPI_WIN_NULL" : window_of(handle).name, name,
                     MPI_MAX_OBJECT_NAME, "name");
}

}  // namespace onward::mpi
