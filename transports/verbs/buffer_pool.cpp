#include "buffer_pool.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "options.hpp"

namespace onward::detail::verbs {

pinned_memory::pinned_memory(const library& api, ibv_pd* domain, std::size_t size, unsigned access)
    : pages_(mapping::anonymous(size)) {
  if (!pages_) throw unusable(call_failure("mmap", errno));
  region_ = api.register_memory(domain, pages_.data(), size, access);
  if (!region_) {
    const int code = errno;
    throw unusable(call_failure("ibv_reg_mr of " + size_text(size), code) + "; raise ulimit -l");
  }
}

buffer_pool::buffer_pool(const library& api, ibv_pd* domain, const pool_plan& plan, unsigned access)
    : api_(api),
      domain_(domain),
      plan_(plan),
      access_(access),
      sends_(api, domain, plan.send_buffers * plan.buffer_size, access),
      free_sends_(plan.send_buffers) {
  std::iota(free_sends_.begin(), free_sends_.end(), 0);
  provide(plan.repost_batch + plan.prepaid_buffers());
}

void buffer_pool::provide(std::size_t count) {
  if (count <= receives_.size()) return;
  // Devices have only so many regions, so a large pool grows in large steps.
  const std::size_t step = std::max<std::size_t>(std::bit_floor(count) / 16, 1);
  const std::size_t added = (count + step - 1) / step * step - receives_.size();
  const pinned_memory& slab =
      slabs_.emplace_back(api_, domain_, added * plan_.buffer_size, access_);
  for (std::size_t i = 0; i < added; ++i) {
    receive_buffer& fresh = receives_.emplace_back();
    fresh.segment = {reinterpret_cast<std::uintptr_t>(slab.data() + i * plan_.buffer_size),
                     static_cast<std::uint32_t>(plan_.buffer_size), slab.key()};
    fresh.request = {reinterpret_cast<std::uintptr_t>(&fresh), nullptr, &fresh.segment, 1};
    free_receives_.push_back(&fresh);
  }
}

receive_buffer& buffer_pool::take_receive_buffer() noexcept {
  receive_buffer& taken = *free_receives_.back();
  free_receives_.pop_back();
  return taken;
}

int receive_queue::promise(std::size_t count) {
  promised_ += count;
  while (buffers_.size() < promised_ + batch_) {
    chain(*buffers_.emplace_back(&pool_.take_receive_buffer()));
  }
  return post();
}

int receive_queue::attach(ibv_qp* own) noexcept {
  own_ = own;
  unposted_ = nullptr;
  for (receive_buffer* each : buffers_) chain(*each);
  return post();
}

void receive_queue::clear() {
  for (receive_buffer* each : std::exchange(buffers_, {})) pool_.return_receive_buffer(*each);
  own_ = nullptr;
  promised_ = 0;
}

int receive_queue::post() noexcept {
  ibv_recv_wr* const first = std::exchange(unposted_, nullptr);
  unposted_count_ = 0;
  ibv_recv_wr* bad = nullptr;
  if (first == nullptr) return 0;
  if (shared_ != nullptr) return ibv_post_srq_recv(shared_, first, &bad);
  return own_ != nullptr ? ibv_post_recv(own_, first, &bad) : 0;
}

}  // namespace onward::detail::verbs
