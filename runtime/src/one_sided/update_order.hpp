#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include <onward/layout.hpp>

#include "engine/engine.hpp"
#include "support/failures.hpp"

namespace onward::detail {

inline bool overlap(const layout::run& a, const layout::run& b) noexcept {
  return a.offset < b.offset + static_cast<std::ptrdiff_t>(b.size) &&
         b.offset < a.offset + static_cast<std::ptrdiff_t>(a.size);
}

/// Keeps one origin's updates of one part in order, which remote memory does not. They begin in
/// turn, and none while an earlier one that it overlaps is under way.
class update_order {
 public:
  /// Completes when the update may begin. Until it is destroyed, that is under way.
  class turn final : public operation {
   public:
    turn(engine& owner, update_order& order, layout::run range) noexcept
        : operation(owner, operation_kind::outside, {}), order_(order), range_(range) {}
    ~turn() {
      settle();
      std::erase(order_.under_way_, this);
      order_.admit();
    }

    void start() noexcept override {
      engine::begin(*this);
      order_.waiting_.push_back(*this);
      order_.admit();
    }
    [[nodiscard]] onward::error error() const override { return plain_error(failure_, "update"); }

   private:
    friend update_order;
    void withdraw() noexcept override {}

    update_order& order_;
    layout::run range_;
  };

 private:
  /// It bounds the search for overlaps.
  static constexpr std::size_t most_under_way = 64;

  void admit() noexcept {
    while (!waiting_.empty() && under_way_.size() != most_under_way) {
      turn& first = waiting_.front();
      const auto in_its_way = [&](const turn* other) {
        return overlap(first.range_, other->range_);
      };
      if (std::ranges::any_of(under_way_, in_its_way)) return;
      under_way_.push_back(&waiting_.pop_front());
      first.engine_->complete(first);
    }
  }

  list<turn> waiting_;
  std::vector<const turn*> under_way_;
};

}  // namespace onward::detail
