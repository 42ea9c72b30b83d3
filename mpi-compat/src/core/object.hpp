#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "core/handle.hpp"
#include "core/language.hpp"
#include "core/ref.hpp"

namespace onward::mpi {

/// What a handle names. A derived type that has handles of its own declares
///
///     using handle_type = MPI_Comm;
///     static constexpr handle_kind kind = handle_kind::comm;
class object : public counted {
 public:
  /// The handle that it was first given, which callbacks receive. It stays after that is freed.
  handle_bits handle = 0;

  [[nodiscard]] bool predefined() const noexcept {
    return handle != 0 && !dynamic_handle::is(handle);
  }
};

/// The objects of one kind, by handle.
class directory {
 public:
  [[nodiscard, gnu::always_inline]] object* find(handle_bits bits) const noexcept {
    const fixed_entry& first = predefined_[hash(bits)];
    if (first.bits == bits) [[likely]] {
      return first.target;
    }
    if (!dynamic_handle::is(bits)) return find_displaced(bits);
    const auto* found = dynamic_.find(bits);
    return found != nullptr ? found->target : nullptr;
  }

  /// Those defined first are found fastest.
  void define(handle_bits bits, object& target);
  handle_bits add(handle_kind kind, object& target);
  void remove(handle_bits bits) noexcept;
  /// Ends every handle.
  void close() noexcept;

 private:
  struct fixed_entry {
    handle_bits bits = 0;
    object* target = nullptr;
  };
  struct dynamic_entry {
    object* target = nullptr;
  };

  [[gnu::noinline]] object* find_displaced(handle_bits bits) const noexcept;
  static std::uint8_t hash(handle_bits bits) noexcept {
    return static_cast<std::uint8_t>(static_cast<std::uint32_t>(bits) * 0x9E3779B1U >> 24U);
  }

  std::array<fixed_entry, 256> predefined_{};
  slot_pool<dynamic_entry> dynamic_;
};

/// Whether the standard lets a program use such objects before MPI_Init and after MPI_Finalize.
constexpr bool outlives_job(handle_kind kind) noexcept {
  return kind == handle_kind::info || kind == handle_kind::errhandler;
}

/// Those of the other kinds find nothing then, so a call that looks a handle up needs no other test
/// of the time. Requests have a pool of their own.
inline constinit std::array<directory, handle_kind_count - 1> directories{};

inline directory& directory_of(handle_kind kind) noexcept {
  return directories[static_cast<std::size_t>(kind)];
}

[[noreturn, gnu::cold]] void fail_on_handle(handle_kind kind, handle_bits bits);
handle_bits null_handle(handle_kind kind) noexcept;

[[gnu::always_inline]] inline object& lookup(handle_kind kind, handle_bits bits) {
  object* found = directory_of(kind).find(bits);
  if (found == nullptr) fail_on_handle(kind, bits);
  return *found;
}

/// The object behind a handle. A null, freed or foreign handle fails with its kind's error class.
template <class T>
[[gnu::always_inline]] inline T& lookup(typename T::handle_type handle) {
  return static_cast<T&>(lookup(T::kind, to_bits(handle)));
}

/// lookup() for those who report no error: a wrong handle gives null.
template <class T>
T* find_object(typename T::handle_type handle) noexcept {
  return static_cast<T*>(directory_of(T::kind).find(to_bits(handle)));
}

/// A new handle, which shares the ownership of `target`. One object may have several.
template <class T>
typename T::handle_type publish(const ref<T>& target) {
  return from_bits<typename T::handle_type>(directory_of(T::kind).add(T::kind, *target));
}

/// Makes a constant of mpi.h name `target`. Only MPI_Init may call it.
template <class T>
void predefine(typename T::handle_type handle, const ref<T>& target) {
  directory_of(T::kind).define(to_bits(handle), *target);
}

/// Ends a handle that publish() gave, and sets it to null. The object lives on while it is in use.
template <class T>
void retire(typename T::handle_type& handle) noexcept {
  directory_of(T::kind).remove(to_bits(handle));
  handle = from_bits<typename T::handle_type>(null_handle(T::kind));
}

template <class T>
typename T::handle_type handle_of(const T& target) noexcept {
  return from_bits<typename T::handle_type>(target.handle);
}

/// An operation, an error handler or an attribute key: what may hold a program's functions.
class callback_object : public object {
 public:
  calling_convention convention;
};

/// For other languages' bindings, which set it as soon as the object is made.
inline calling_convention& convention_of(handle_kind kind, handle_bits bits) {
  return static_cast<callback_object&>(lookup(kind, bits)).convention;
}

class errhandler_object final : public callback_object {
 public:
  using handle_type = MPI_Errhandler;
  static constexpr handle_kind kind = handle_kind::errhandler;

  /// The user's function, or null in a predefined handler. It takes a pointer to a handle.
  procedure function = nullptr;
  handle_kind target_kind{};
  /// How often the program may still free its handle.
  int handle_copies = 1;
};

/// What C reads. If Fortran set the attribute, that is the address of `number`.
struct attribute_value {
  void* pointer;
  std::shared_ptr<MPI_Aint> number;
};

/// A communicator, datatype, window, file or session. The MPI functions for names, attributes and
/// error handlers are written once, over this class.
class annotated : public object {
 public:
  struct attribute {
    ref<object> key;
    attribute_value value;
  };

  /// The value of a predefined key, such as MPI_WIN_BASE, as the user is to get it.
  virtual bool builtin_attribute(int /*key*/, void*& /*value*/) { return false; }

  std::string name;
  std::vector<attribute> attributes;
  /// Null means that errors are fatal.
  ref<errhandler_object> errhandler;
};

/// Runs the copy callbacks, for a duplicate. `from` must have a handle.
void copy_attributes(annotated& from, annotated& to);
/// Runs the delete callbacks. Call it before retire().
void delete_attributes(annotated& owner);

}  // namespace onward::mpi
