#pragma once

#include <atomic>
#include <concepts>
#include <cstddef>
#include <utility>

#include "core/threads.hpp"

namespace onward::mpi {

/// A reference count that is atomic only under MPI_THREAD_MULTIPLE. std::shared_ptr would always
/// be, because the runtime has threads of its own; those never touch this one.
class counted {
 public:
  counted() = default;
  counted(const counted&) = delete;
  counted& operator=(const counted&) = delete;
  virtual ~counted() = default;

  void retain() const noexcept {
    if (concurrent) [[unlikely]] {
      std::atomic_ref(references_).fetch_add(1, std::memory_order_relaxed);
    } else {
      ++references_;
    }
  }
  [[gnu::always_inline]] void release() const noexcept {
    if (concurrent ? std::atomic_ref(references_).fetch_sub(1, std::memory_order_acq_rel) == 1
                   : --references_ == 0) [[unlikely]] {
      destroy();
    }
  }

 private:
  [[gnu::noinline]] void destroy() const noexcept { delete this; }

  mutable std::size_t references_ = 0;
};

/// Shares the ownership of a counted object.
template <class T>
class ref {
 public:
  ref() = default;
  explicit ref(T* target) noexcept : target_(target) {
    if (target_ != nullptr) target_->retain();
  }
  explicit ref(T& target) noexcept : target_(&target) { target.retain(); }
  ref(const ref& other) noexcept : ref(other.target_) {}
  ref(ref&& other) noexcept : target_(std::exchange(other.target_, nullptr)) {}
  template <class U>
  requires std::convertible_to<U*, T*> ref(const ref<U>& other)
  noexcept : ref(other.get()) {}
  ref& operator=(ref other) noexcept {
    std::swap(target_, other.target_);
    return *this;
  }
  ~ref() {
    if (target_ != nullptr) target_->release();
  }

  /// Assignment to a ref that is known to be null.
  void fill(T& target) noexcept {
    target_ = &target;
    target.retain();
  }
  [[gnu::always_inline]] void reset() noexcept {
    if (target_ != nullptr) std::exchange(target_, nullptr)->release();
  }

  explicit operator bool() const noexcept { return target_ != nullptr; }
  [[nodiscard]] T* get() const noexcept { return target_; }
  T& operator*() const noexcept { return *target_; }
  T* operator->() const noexcept { return target_; }

 private:
  T* target_ = nullptr;
};

template <class T, class... Arguments>
ref<T> make_ref(Arguments&&... arguments) {
  return ref<T>(new T(std::forward<Arguments>(arguments)...));
}

}  // namespace onward::mpi
