#include "adapter.hpp"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <utility>

#include <fmt/format.h>

namespace onward::detail::verbs {
namespace {

/// Whether libibverbs hides registered pages from a child. Before version 51 it does that when
/// anybody asks, even where it says that there is no need. Hiding a page splits its mapping.
bool hides_registered_pages(const library& api, ibv_pd* domain) {
  const auto page = static_cast<std::size_t>(::getpagesize());
  const mapping pages = mapping::anonymous(3 * page);
  const owned<ibv_mr> middle = api.register_memory(domain, pages.data() + page, page, 0);
  const std::string own_line =
      fmt::format("{:08x}-", reinterpret_cast<std::uintptr_t>(pages.data() + page));
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.starts_with(own_line)) return true;
  }
  return false;
}

}  // namespace

void set_nonblocking(int descriptor) {
  check(::fcntl(descriptor, F_SETFL, ::fcntl(descriptor, F_GETFL) | O_NONBLOCK), "fcntl");
}

registration_cache::registrar registrar_for(const library& api, ibv_pd* domain, unsigned further) {
  return [=, &api](page_range pages, rights wanted) -> std::unique_ptr<registration> {
    const unsigned access =
        wanted == rights::source ? 0 : IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE;
    owned<ibv_mr> made = api.register_memory(domain, reinterpret_cast<void*>(pages.begin),
                                             pages.size(), access | further);
    if (!made) return nullptr;
    auto region = std::make_unique<memory_region>();
    region->handle = std::move(made);
    return region;
  };
}

adapter::adapter(port where, options settings, const pool_plan& plan)
    : api_(load_library()),
      port_(std::move(where)),
      options_(std::move(settings)),
      plan_(plan),
      free_entries_(plan.send_entries),
      prepaid_left_(plan.prepaid_peers),
      booked_(plan.prepaid_buffers()),
      inline_request_(std::min(options_.max_inline, inline_ceiling)) {
  if (plan_.buffer_bytes(booked_) > options_.pin_limit) {
    throw unusable(fmt::format(
        "{} allows {} of locked memory; raise it to at least {}, or better to unlimited",
        options_.pin_limit_name, size_text(options_.pin_limit),
        size_text(2 * plan_.first_bytes())));
  }
  // Before Linux 5.13, a fork could take a registered page from the parent. The library's remedy
  // fails if something else has registered memory first, and there is no other.
  const bool fork_safe = api_.is_fork_initialized() == IBV_FORK_UNNEEDED;
  if (!fork_safe) api_.fork_init();

  ibv_context* context = port_.context.get();
  set_nonblocking(context->async_fd);
  domain_ = own(api_.alloc_pd(context), api_.dealloc_pd, "ibv_alloc_pd");
  cache_obstacle_ = find_cache_obstacle(fork_safe);
  // Nothing reads these buffers before a completion, which makes all earlier data visible.
  const unsigned relaxed = options_.relaxed_ordering ? IBV_ACCESS_RELAXED_ORDERING : 0;
  // On iWARP, the answer to a read arrives as a write.
  const unsigned read_into = port_.kind == fabric::iwarp ? IBV_ACCESS_REMOTE_WRITE : 0;
  pool_.emplace(api_, domain(), plan_, IBV_ACCESS_LOCAL_WRITE | read_into | relaxed);
  const unsigned readable = port_.remote_access() & IBV_ACCESS_REMOTE_READ;
  cache_.emplace(registrar_for(api_, domain(), readable | relaxed), cache_limits());

  channel_ =
      own(api_.create_comp_channel(context), api_.destroy_comp_channel, "ibv_create_comp_channel");
  set_nonblocking(channel_->fd);
  sends_ = create_completion_queue(plan_.send_entries);
  receives_ = create_completion_queue(plan_.receives);
  if (plan_.shared_queue) {
    ibv_srq_init_attr request{};
    request.attr.max_wr = static_cast<std::uint32_t>(plan_.receives);
    request.attr.max_sge = 1;
    shared_queue_ = own(api_.create_srq(domain(), &request), api_.destroy_srq, "ibv_create_srq");
    shared_.emplace(*pool_, shared_queue_.get(), plan_.repost_batch);
  }
  find_inline_limit();
}

/// The remedy for fork keeps books by address, which a late deregistration would upset.
const char* adapter::find_cache_obstacle(bool fork_safe) const {
  if (!fork_safe) return "the cache needs Linux 5.13 or later";
  if (!hides_registered_pages(api_, domain())) return nullptr;
  return "libibverbs hides registered pages from child processes; unset RDMAV_FORK_SAFE and "
         "IBV_FORK_SAFE, or install rdma-core 51 or later";
}

registration_cache::limits adapter::cache_limits() const noexcept {
  return {.bytes = options_.pin_limit - std::min(options_.pin_limit, plan_.most_bytes),
          .count = std::min<std::size_t>(1024, static_cast<std::size_t>(port_.limits.max_mr) / 2),
          .keep = options_.cache && cache_obstacle_ == nullptr};
}

owned<ibv_cq> adapter::create_completion_queue(std::size_t entries) {
  // Or one interrupt line would wake all the host's ranks.
  const int vector = std::max(::sched_getcpu(), 0) % std::max(port_.context->num_comp_vectors, 1);
  return own(api_.create_cq(port_.context.get(), static_cast<int>(entries), nullptr, channel_.get(),
                            vector),
             api_.destroy_cq, "ibv_create_cq");
}

/// No query gives the inline limit, and asking for too much fails with a plain error. This also
/// finds out whether there are queue pairs at all, while another transport can still take over.
void adapter::find_inline_limit() {
  // Each size gets a second try, in case the first met a passing shortage.
  for (int tries = 1; !try_queue_pair().handle; ++tries) {
    if (tries % 2 != 0) continue;
    if (inline_request_ == 0) throw unusable(call_failure("ibv_create_qp", errno));
    inline_request_ = inline_request_ < 16 ? 0 : inline_request_ * 3 / 4;
  }
}

adapter::queue_pair adapter::try_queue_pair() noexcept {
  ibv_qp_init_attr request{};
  request.qp_type = IBV_QPT_RC;
  request.send_cq = sends();
  request.recv_cq = receives();
  request.srq = shared_queue_.get();
  request.cap.max_send_wr = static_cast<std::uint32_t>(plan_.send_slots);
  request.cap.max_send_sge = 1;
  request.cap.max_recv_wr = shared_queue_ ? 0 : plan_.widest.buffers();
  request.cap.max_recv_sge = shared_queue_ ? 0 : 1;
  request.cap.max_inline_data = inline_request_;
  ibv_qp* made = api_.create_qp(domain(), &request);
  return {{made, {api_.destroy_qp}},
          std::min({request.cap.max_inline_data, options_.max_inline, inline_ceiling})};
}

adapter::queue_pair adapter::create_queue_pair() {
  for (;;) {
    if (queue_pair made = try_queue_pair(); made.handle) return made;
    const int code = errno;
    // Queues count as locked memory.
    if (code != ENOMEM || !cache_->evict_all()) throw unusable(call_failure("ibv_create_qp", code));
  }
}

/// Whether one more connection, which is not prepaid, stays within these bounds.
bool adapter::fits(credit_window first, std::size_t receives, std::size_t bytes) const noexcept {
  const std::size_t booked = booked_ + first.buffers();
  return booked + plan_.repost_batch <= receives &&
         plan_.bytes(booked, connections_ + prepaid_left_ + 1) <= bytes;
}

credit_window adapter::admit(bool to_peer) {
  if (connections_ >= plan_.most_connections) {
    throw unusable(fmt::format(
        "{} has {} queue pairs, and this rank has used its share of {}; run fewer ranks on a host",
        port_.name(), port_.limits.max_qp, plan_.most_connections));
  }
  credit_window first = plan_.first;
  if (to_peer && prepaid_left_ != 0) {
    --prepaid_left_;
  } else {
    if (!fits(first, plan_.receives / 2, plan_.ample_bytes)) first = {1};
    if (!fits(first, plan_.receives, plan_.most_bytes)) {
      throw unusable(fmt::format("the queues of {} and the {} that {} allows serve only {} peers",
                                 port_.name(), size_text(options_.pin_limit),
                                 options_.pin_limit_name, connections_));
    }
    booked_ += first.buffers();
  }
  ++connections_;
  return first;
}

void adapter::dismiss(credit_window first) noexcept {
  --connections_;
  if (first.credits == plan_.first.credits && connections_ + prepaid_left_ < plan_.prepaid_peers) {
    ++prepaid_left_;
  } else {
    booked_ -= first.buffers();
  }
}

void adapter::provide() {
  try {
    pool_->provide(booked_ + plan_.repost_batch);
  } catch (const unusable&) {
    if (!cache_->evict_all()) throw;
    pool_->provide(booked_ + plan_.repost_batch);
  }
}

unsigned adapter::lend(unsigned wanted) noexcept {
  const std::size_t bytes = plan_.bytes(booked_, connections_ + prepaid_left_);
  const auto count = static_cast<unsigned>(std::min(
      {std::size_t{wanted}, plan_.lendable - lent_, plan_.receives - plan_.repost_batch - booked_,
       (plan_.most_bytes - std::min(plan_.most_bytes, bytes)) / plan_.buffer_size}));
  try {
    pool_->provide(booked_ + count + plan_.repost_batch);
  } catch (const unusable&) {
    plan_.lendable = lent_;  // Or every message would try again.
    return 0;
  }
  booked_ += count;
  lent_ += count;
  return count;
}

void adapter::take_back(unsigned count) noexcept {
  booked_ -= count;
  lent_ -= count;
}

registration_cache::lease adapter::pin(std::span<const std::byte> memory, rights wanted) noexcept {
  registration_cache::lease granted = cache_->acquire(memory, wanted);
  if (!granted && !std::exchange(noted_refusal_, true)) {
    note_refusal(memory.size(), cache_->refusal(), "Such messages are copied");
  }
  return granted;
}

std::unique_ptr<window_region> adapter::pin_window(std::span<std::byte> memory) noexcept {
  const std::size_t size = page_range::around(memory.data(), memory.size()).size();
  int code = 0;
  if (cache_->set_aside(size)) {
    auto region = std::make_unique<window_region>(*cache_, size);
    do {
      region->handle = api_.register_memory(domain(), memory.data(), memory.size(),
                                            IBV_ACCESS_LOCAL_WRITE | port_.remote_access());
      if (region->handle) return region;
      code = errno;
    } while (cache_->evict_all());
  }
  if (!std::exchange(noted_window_, true)) note_refusal(size, code, "Such windows go by messages");
  return nullptr;
}

void adapter::note_refusal(std::size_t size, int code, std::string_view outcome) const {
  options_.note(fmt::format("could not pin {} ({}{} allows {}). {} instead, which is slower.",
                            size_text(size),
                            code == 0 ? "" : call_failure("ibv_reg_mr", code) + "; ",
                            options_.pin_limit_name, size_text(options_.pin_limit), outcome));
}

void adapter::clear_completion_events() noexcept {
  ibv_cq* queue = nullptr;
  void* context = nullptr;
  while (api_.get_cq_event(channel_.get(), &queue, &context) == 0) api_.ack_cq_events(queue, 1);
}

}  // namespace onward::detail::verbs
