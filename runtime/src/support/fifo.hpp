#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

namespace onward::detail {

/// A queue that, unlike std::deque, holds no memory until it is used, and then reuses it.
template <class T>
class fifo {
 public:
  [[nodiscard]] bool empty() const noexcept { return first_ == items_.size(); }
  [[nodiscard]] std::size_t size() const noexcept { return items_.size() - first_; }
  [[nodiscard]] auto begin() const noexcept { return items_.begin() + offset(); }
  [[nodiscard]] auto end() const noexcept { return items_.end(); }
  T& front() noexcept { return items_[first_]; }
  T& operator[](std::size_t index) noexcept { return items_[first_ + index]; }

  void push(T item) { items_.push_back(std::move(item)); }
  T pop() noexcept {
    T item = std::move(items_[first_++]);
    if (first_ >= size()) {
      items_.erase(items_.begin(), items_.begin() + offset());
      first_ = 0;
    }
    return item;
  }
  /// Returns whether there was any.
  template <class Predicate>
  bool erase_if(Predicate unwanted) noexcept {
    const std::size_t before = size();
    items_.erase(std::remove_if(items_.begin() + offset(), items_.end(), unwanted), items_.end());
    return size() != before;
  }

 private:
  [[nodiscard]] std::ptrdiff_t offset() const noexcept {
    return static_cast<std::ptrdiff_t>(first_);
  }

  std::vector<T> items_;
  std::size_t first_ = 0;
};

}  // namespace onward::detail
