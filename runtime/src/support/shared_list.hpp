#pragma once

#include <cstddef>
#include <initializer_list>
#include <memory>
#include <utility>
#include <vector>

namespace onward::detail {

/// A list that never changes, so copies share it.
template <class T>
class shared_list {
 public:
  shared_list(std::vector<T> items = {})
      : items_(std::make_shared<const std::vector<T>>(std::move(items))) {}
  shared_list(std::initializer_list<T> items) : shared_list(std::vector<T>(items)) {}

  [[nodiscard]] auto begin() const noexcept { return items_->begin(); }
  [[nodiscard]] auto end() const noexcept { return items_->end(); }
  [[nodiscard]] std::size_t size() const noexcept { return items_->size(); }
  const T& operator[](std::size_t index) const noexcept { return (*items_)[index]; }
  [[nodiscard]] const T& at(std::size_t index) const { return items_->at(index); }
  [[nodiscard]] bool shares_with(const shared_list& other) const noexcept {
    return items_ == other.items_;
  }

 private:
  std::shared_ptr<const std::vector<T>> items_;
};

}  // namespace onward::detail
