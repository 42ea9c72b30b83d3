#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace onward::detail::verbs {

class connection;

/// The connections by their queue pairs' numbers, which is all that a receive's completion says of
/// its sender. Every message looks here, so it is one flat table, at most half full.
class queue_pair_index {
 public:
  [[nodiscard]] connection* find(std::uint32_t number) const noexcept {
    return slots_[place_of(number)].user;
  }
  void set(std::uint32_t number, connection& user) {
    if (2 * ++entries_ > slots_.size()) {
      const std::vector old = std::exchange(slots_, std::vector<slot>(2 * slots_.size()));
      mask_ = slots_.size() - 1;
      for (const slot& each : old) {
        if (each.user != nullptr) slots_[place_of(each.number)] = each;
      }
    }
    slots_[place_of(number)] = {number, &user};
  }

 private:
  struct slot {
    std::uint32_t number = 0;
    connection* user = nullptr;
  };

  /// Drivers hand out numbers in strides, so they are mixed first.
  [[nodiscard]] std::size_t place_of(std::uint32_t number) const noexcept {
    std::size_t place = (number * std::uint64_t{0x9e3779b1} >> 16U) & mask_;
    while (slots_[place].number != number && slots_[place].user != nullptr) {
      place = (place + 1) & mask_;
    }
    return place;
  }

  std::vector<slot> slots_ = std::vector<slot>(16);
  std::size_t mask_ = 15;
  std::size_t entries_ = 0;
};

}  // namespace onward::detail::verbs
