#include "buffer_pool.hpp"

#include <algorithm>
#include <numeric>

#include "options.hpp"

namespace onward::detail::verbs {

pinned_memory::pinned_memory(const library& api, ibv_pd* domain, std::size_t size)
    : pages_(mapping::anonymous(size)) {
  if (!pages_) throw unusable(call_failure("mmap", errno));
  region_ = {api.reg_mr(domain, pages_.data(), size, IBV_ACCESS_LOCAL_WRITE), {api.dereg_mr}};
  if (!region_) {
    const int code = errno;
    throw unusable(call_failure("ibv_reg_mr of " + size_text(size), code) + "; raise ulimit -l");
  }
}

buffer_pool::buffer_pool(const library& api, ibv_pd* domain, const pool_plan& plan)
    : api_(api), domain_(domain), plan_(plan), free_(plan.send_buffers) {
  std::iota(free_.begin(), free_.end(), 0);
  provide_for(1);
}

void buffer_pool::provide_for(std::size_t peers) {
  if (peers <= peers_) return;
  const std::size_t grown = std::min(plan_.peers, peers_ + pool_plan::prepaid_peers);
  const std::size_t count = plan_.send_buffers + plan_.receive_buffers(grown) - buffers_.size();
  const pinned_memory& slab = slabs_.emplace_back(api_, domain_, count * plan_.buffer_size);
  for (std::size_t i = 0; i < count; ++i) {
    buffers_.push_back({slab.data() + i * plan_.buffer_size, slab.key()});
  }
  peers_ = grown;
}

}  // namespace onward::detail::verbs
