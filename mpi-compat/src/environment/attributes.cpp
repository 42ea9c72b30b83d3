// Attributes of communicators, datatypes and windows.

#include <algorithm>
#include <bit>
#include <optional>

#include "core/entry.hpp"
#include "core/object.hpp"
#include "traits.hpp"

namespace onward::mpi {
namespace {

// So one cell serves as a pointer, as an address-sized integer and as a default INTEGER.
static_assert(std::endian::native == std::endian::little);

/// Fortran's integers travel as pointers.
attribute_value written_in(language writer, void* value) {
  if (!is_fortran(writer)) return {value, nullptr};
  const auto whole = reinterpret_cast<MPI_Aint>(value);
  auto number = std::make_shared<MPI_Aint>(
      writer == language::fortran_mpi1 ? static_cast<int>(whole) : whole);
  return {number.get(), number};
}

void* read_in(language reader, const attribute_value& value) noexcept {
  return is_fortran(reader) && value.number ? reinterpret_cast<void*>(*value.number)
                                            : value.pointer;
}

/// Fortran gets the integer to which C gets a pointer.
void* predefined_in_fortran(int key, void* value) noexcept {
  if (key == MPI_WIN_BASE) return value;
  return reinterpret_cast<void*>(key == MPI_WIN_SIZE ? *static_cast<MPI_Aint*>(value)
                                                     : *static_cast<int*>(value));
}

class keyval_object : public callback_object {
 public:
  using handle_type = int;
  static constexpr handle_kind kind = handle_kind::keyval;

  explicit keyval_object(handle_kind owners) noexcept : owner_kind(owners) {}

  /// The value for a duplicate of `owner`, if it is to have one.
  [[nodiscard]] virtual std::optional<attribute_value> copy(handle_bits owner,
                                                            const attribute_value& value) const = 0;
  virtual void dispose(handle_bits owner, const attribute_value& value) const = 0;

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

  [[nodiscard]] std::optional<attribute_value> copy(handle_bits owner,
                                                    const attribute_value& value) const override {
    if (on_copy_ == nullptr) return std::nullopt;
    // In the standard ABI this is no function, but one small number for all kinds.
    if (to_bits(on_copy_) == to_bits(MPI_COMM_DUP_FN)) return value;
    void* const given = read_in(convention.written_in, value);
    void* copied = nullptr;
    int wanted = 0;
    check_callback(call_copy(from_bits<Handle>(owner), given, copied, wanted), "copy");
    if (wanted == 0) return std::nullopt;
    // An unchanged value keeps its language, and the number that it may point to.
    return copied == given ? value : written_in(convention.written_in, copied);
  }

  void dispose(handle_bits owner, const attribute_value& value) const override {
    if (on_delete_ == nullptr) return;
    check_callback(call_delete(from_bits<Handle>(owner), read_in(convention.written_in, value)),
                   "delete");
  }

 private:
  // MPICH's C++ proxies take how the value was set, and this says as a pointer.
  static constexpr int set_as_pointer = 0;

  int call_copy(Handle owner, void* value, void*& copied, int& wanted) const {
    int key = from_bits<int>(handle);
    if (convention.written_in == language::c) {
      return on_copy_(owner, key, extra_, value, &copied, &wanted);
    }
    if (convention.written_in == language::cxx) {
      return call_procedure<int>(convention.proxy, on_copy_, owner, key, extra_, set_as_pointer,
                                 value, &copied, &wanted);
    }
    int number = abi::to_integer(owner);
    void* extra = extra_;
    int code = MPI_SUCCESS;
    call_procedure(erased(on_copy_), &number, &key, &extra, &value, &copied, &wanted, &code);
    return code;
  }

  int call_delete(Handle owner, void* value) const {
    int key = from_bits<int>(handle);
    if (convention.written_in == language::c) return on_delete_(owner, key, value, extra_);
    if (convention.written_in == language::cxx) {
      return call_procedure<int>(convention.delete_proxy, on_delete_, owner, key, set_as_pointer,
                                 value, extra_);
    }
    int number = abi::to_integer(owner);
    void* extra = extra_;
    int code = MPI_SUCCESS;
    call_procedure(erased(on_delete_), &number, &key, &value, &extra, &code);
    return code;
  }

  copy_function* on_copy_;
  delete_function* on_delete_;
  void* extra_;
};

bool is_predefined_key(int key) noexcept {
  constexpr std::array keys{MPI_TAG_UB,           MPI_HOST,          MPI_IO,
                            MPI_WTIME_IS_GLOBAL,  MPI_APPNUM,        MPI_UNIVERSE_SIZE,
                            MPI_LASTUSEDCODE,     MPIX_FT,           MPI_WIN_BASE,
                            MPI_WIN_SIZE,         MPI_WIN_DISP_UNIT, MPI_WIN_MODEL,
                            MPI_WIN_CREATE_FLAVOR};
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

std::optional<attribute_value> find_attribute(const annotated& owner, const object& key) {
  const critical_section guard;
  for (const annotated::attribute& candidate : owner.attributes) {
    if (candidate.key.get() == &key) return candidate.value;
  }
  return std::nullopt;
}

void add_attribute(annotated& owner, const ref<object>& key, const attribute_value& value) {
  const critical_section guard;
  owner.attributes.push_back({key, value});
  ++static_cast<keyval_object&>(*key).attributes;
}

/// If the callback fails, the attribute stays.
void remove_attribute(annotated& owner, const ref<object>& key) {
  const std::optional<attribute_value> value = find_attribute(owner, *key);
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
void mpi_set_attr(language caller, Owner& owner, int key, void* value) {
  const ref<object> found(unfreed_key(key, Owner::kind));
  remove_attribute(owner, found);
  add_attribute(owner, found, written_in(caller, value));
}

template <class Owner>
void mpi_get_attr(language caller, Owner& owner, int key, void*& value, int& present) {
  if (is_predefined_key(key)) {
    present = owner.builtin_attribute(key, value);
    if (present != 0 && is_fortran(caller)) value = predefined_in_fortran(key, value);
    return;
  }
  const std::optional<attribute_value> found = find_attribute(owner, users_key(key, Owner::kind));
  present = found.has_value();
  if (found) value = read_in(caller, *found);
}

template <class Owner>
void mpi_delete_attr(Owner& owner, int key) {
  remove_attribute(owner, ref<object>(users_key(key, Owner::kind)));
}

}  // namespace onward::mpi
