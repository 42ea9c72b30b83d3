// Free lists for coroutine frames and other short-lived blocks. Each thread has its own, so they
// need no lock; a block may be freed by another thread than the one that made it.

#include <array>
#include <cstdint>
#include <memory>
#include <new>
#include <utility>

#include <onward/detail/pool.hpp>

namespace onward::detail {
namespace {

// A sanitizer can see a use after free only if the block really is freed.
#if defined(__SANITIZE_ADDRESS__)
#define ONWARD_POOLED_BYTES 0
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define ONWARD_POOLED_BYTES 0
#endif
#endif
#ifndef ONWARD_POOLED_BYTES
#define ONWARD_POOLED_BYTES 4096
#endif
constexpr std::size_t pooled_below = ONWARD_POOLED_BYTES;
#undef ONWARD_POOLED_BYTES

constexpr std::size_t granule = 16;
constexpr std::size_t most_kept = std::size_t{4} << 20U;

struct free_block {
  free_block* next;
};

struct frame_cache {
  std::array<free_block*, pooled_below / granule + 1> lists{};
  std::size_t kept = 0;

  frame_cache() noexcept;
  frame_cache(const frame_cache&) = delete;
  frame_cache& operator=(const frame_cache&) = delete;
  ~frame_cache();
};

// A plain pointer keeps the fast path free of the guard that a thread_local object needs.
[[gnu::tls_model("initial-exec")]] constinit thread_local frame_cache* cache = nullptr;

frame_cache::frame_cache() noexcept { cache = this; }

frame_cache::~frame_cache() {
  cache = nullptr;
  for (free_block* block : lists) {
    while (block != nullptr) ::operator delete(std::exchange(block, block->next));
  }
}

constexpr std::size_t class_of(std::size_t size) noexcept { return (size + granule - 1) / granule; }

[[gnu::noinline]] void* allocate_afresh(std::size_t size) {
  thread_local const std::unique_ptr<frame_cache> owned = std::make_unique<frame_cache>();
  return ::operator new(class_of(size) * granule);
}

}  // namespace

void* allocate_frame(std::size_t size) {
  if (size + 1 > pooled_below || cache == nullptr) return allocate_afresh(size);
  free_block*& first = cache->lists[class_of(size)];
  if (first == nullptr) return allocate_afresh(size);
  cache->kept -= class_of(size) * granule;
  return std::exchange(first, first->next);
}

void release_frame(void* frame, std::size_t size) noexcept {
  if (size + 1 > pooled_below || cache == nullptr || cache->kept > most_kept) {
    return ::operator delete(frame);
  }
  free_block*& first = cache->lists[class_of(size)];
  cache->kept += class_of(size) * granule;
  first = new (frame) free_block{first};
}

}  // namespace onward::detail
