#include "adapter.hpp"

#include <fcntl.h>

#include <algorithm>

namespace onward::detail::verbs {

void set_nonblocking(int descriptor) {
  check(::fcntl(descriptor, F_SETFL, ::fcntl(descriptor, F_GETFL) | O_NONBLOCK), "fcntl");
}

registration_cache::registrar registrar_for(const library& api, ibv_pd* domain) {
  return [&api, domain](page_range pages, rights wanted) -> std::unique_ptr<registration> {
    const int access =
        wanted == rights::source ? 0 : IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE;
    ibv_mr* made = api.reg_mr(domain, reinterpret_cast<void*>(pages.begin), pages.size(), access);
    if (made == nullptr) return nullptr;
    auto region = std::make_unique<memory_region>();
    region->handle = {made, {api.dereg_mr}};
    return region;
  };
}

adapter::adapter(port where, options settings, const pool_plan& plan)
    : api_(load_library()),
      port_(std::move(where)),
      options_(std::move(settings)),
      plan_(plan),
      inline_request_(std::min(options_.max_inline, inline_ceiling)) {
  if (plan_.first_bytes() > options_.pin_limit) {
    throw unusable(options_.pin_limit_name + " allows " + size_text(options_.pin_limit) +
                   " of locked memory; raise it to at least " +
                   size_text(2 * (plan_.first_bytes() + plan_.queue_bytes())) +
                   ", or better to unlimited");
  }
  // Before Linux 5.12, a fork could take a registered page from the parent. The library's remedy
  // fails if something else has registered memory first, and there is no other.
  const bool fork_safe = api_.is_fork_initialized() == IBV_FORK_UNNEEDED;
  if (!fork_safe) api_.fork_init();

  ibv_context* context = port_.context.get();
  set_nonblocking(context->async_fd);
  domain_ = own(api_.alloc_pd(context), api_.dealloc_pd, "ibv_alloc_pd");
  pool_.emplace(api_, domain(), plan_);
  cache_.emplace(registrar_for(api_, domain()), cache_limits(fork_safe));

  channel_ =
      own(api_.create_comp_channel(context), api_.destroy_comp_channel, "ibv_create_comp_channel");
  set_nonblocking(channel_->fd);
  send_entries_ = std::min<std::size_t>(
      {plan_.peers * plan_.send_slots, 4096, static_cast<std::size_t>(port_.limits.max_cqe)});
  free_entries_ = send_entries_;
  sends_ = create_completion_queue(send_entries_);
  receives_ = create_completion_queue(plan_.receive_buffers(plan_.peers));
  if (port_.limits.max_srq > 0) {
    ibv_srq_init_attr request{};
    request.attr.max_wr = static_cast<std::uint32_t>(plan_.receive_buffers(plan_.peers));
    request.attr.max_sge = 1;
    shared_queue_ = own(api_.create_srq(domain(), &request), api_.destroy_srq, "ibv_create_srq");
  }
  create_queue_pair();  // Better to find out now, while TCP can still take over.
}

registration_cache::limits adapter::cache_limits(bool fork_safe) const noexcept {
  const std::size_t spoken_for = plan_.bytes(plan_.peers) + plan_.queue_bytes();
  return {.bytes = options_.pin_limit - std::min(options_.pin_limit, spoken_for),
          .count = std::min<std::size_t>(1024, static_cast<std::size_t>(port_.limits.max_mr) / 2),
          // The remedy for fork keeps books by address, which a late deregistration would upset.
          .keep = options_.cache && fork_safe};
}

owned<ibv_cq> adapter::create_completion_queue(std::size_t entries) {
  return own(
      api_.create_cq(port_.context.get(), static_cast<int>(entries), nullptr, channel_.get(), 0),
      api_.destroy_cq, "ibv_create_cq");
}

adapter::queue_pair adapter::create_queue_pair() {
  // No query gives the inline limit, and asking for too much fails with a plain error.
  for (std::uint32_t asked = inline_request_;;) {
    ibv_qp_init_attr request{};
    request.qp_type = IBV_QPT_RC;
    request.send_cq = sends();
    request.recv_cq = receives();
    request.srq = shared_queue();
    request.cap.max_send_wr = static_cast<std::uint32_t>(plan_.send_slots);
    request.cap.max_send_sge = 1;
    request.cap.max_recv_wr = shared_queue_ ? 0 : plan_.wide.buffers();
    request.cap.max_recv_sge = shared_queue_ ? 0 : 1;
    request.cap.max_inline_data = asked;
    if (ibv_qp* made = api_.create_qp(domain(), &request)) {
      inline_request_ = asked;
      return {{made, {api_.destroy_qp}},
              std::min({request.cap.max_inline_data, options_.max_inline, inline_ceiling})};
    }
    const int code = errno;
    if (cache_->evict_all()) continue;  // Queues count as locked memory.
    if (asked == 0) throw unusable(call_failure("ibv_create_qp", code));
    asked = asked < 16 ? 0 : asked * 3 / 4;
  }
}

void adapter::provide_for(std::size_t nth_peer) {
  if (nth_peer >= plan_.peers) {
    throw unusable(port_.name() + " has queues long enough for only " +
                   std::to_string(plan_.peers) + " peers; use fewer ranks, or TCP");
  }
  try {
    pool_->provide_for(nth_peer + 1);
  } catch (const unusable&) {
    if (!cache_->evict_all()) throw;
    pool_->provide_for(nth_peer + 1);
  }
}

int adapter::post_receive(std::size_t buffer, ibv_qp* own) noexcept {
  const buffer_pool::buffer& into = (*pool_)[buffer];
  ibv_sge segment{reinterpret_cast<std::uintptr_t>(into.data),
                  static_cast<std::uint32_t>(plan_.buffer_size), into.key};
  ibv_recv_wr request{buffer, nullptr, &segment, 1};
  ibv_recv_wr* bad = nullptr;
  return shared_queue_ ? ibv_post_srq_recv(shared_queue(), &request, &bad)
                       : ibv_post_recv(own, &request, &bad);
}

registration_cache::lease adapter::pin(std::span<const std::byte> memory, rights wanted) noexcept {
  registration_cache::lease granted = cache_->acquire(memory, wanted);
  if (granted || std::exchange(noted_refusal_, true)) return granted;
  const int code = cache_->refusal();
  const std::string limit = options_.pin_limit_name + " allows " + size_text(options_.pin_limit);
  options_.note("could not pin " + size_text(memory.size()) + " (" +
                (code == 0 ? limit : call_failure("ibv_reg_mr", code) + "; " + limit) +
                "). Such messages are copied instead, which is slower.");
  return granted;
}

void adapter::clear_completion_events() noexcept {
  ibv_cq* queue = nullptr;
  void* context = nullptr;
  while (api_.get_cq_event(channel_.get(), &queue, &context) == 0) api_.ack_cq_events(queue, 1);
}

}  // namespace onward::detail::verbs
