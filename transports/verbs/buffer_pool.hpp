#pragma once

#include <cstdint>
#include <vector>

#include "library.hpp"
#include "pool_plan.hpp"
#include "support/mapping.hpp"

namespace onward::detail::verbs {

/// Memory that stays registered for as long as it lives.
class pinned_memory {
 public:
  /// Throws `unusable` if it is refused.
  pinned_memory(const library& api, ibv_pd* domain, std::size_t size);

  [[nodiscard]] std::byte* data() const noexcept { return pages_.data(); }
  [[nodiscard]] std::uint32_t key() const noexcept { return region_->lkey; }

 private:
  mapping pages_;
  owned<ibv_mr> region_;
};

/// The pinned buffers through which any message can go. They are known by number: the send buffers
/// come first, then each peer's share of the receive buffers.
class buffer_pool {
 public:
  struct buffer {
    std::byte* data;
    std::uint32_t key;
  };

  buffer_pool(const library& api, ibv_pd* domain, const pool_plan& plan);

  [[nodiscard]] const buffer& operator[](std::size_t number) const noexcept {
    return buffers_[number];
  }

  [[nodiscard]] bool has_send_buffer() const noexcept { return !free_.empty(); }
  std::uint16_t take_send_buffer() noexcept {
    const std::uint16_t number = free_.back();
    free_.pop_back();
    return number;
  }
  void return_send_buffer(std::uint16_t number) noexcept { free_.push_back(number); }

  /// Makes sure of the receive buffers for this many peers. Throws `unusable` if it cannot.
  void provide_for(std::size_t peers);

 private:
  const library& api_;
  ibv_pd* domain_;
  const pool_plan& plan_;
  std::size_t peers_ = 0;
  std::vector<pinned_memory> slabs_;
  std::vector<buffer> buffers_;
  std::vector<std::uint16_t> free_;
};

}  // namespace onward::detail::verbs
