#include "check/claims.hpp"

#include <algorithm>

#include <onward/layout.hpp>

namespace onward::detail::check {
namespace {

bool in_conflict(access_mode first, access_mode second) noexcept {
  using enum access_mode;
  const auto writes = [](access_mode mode) { return mode == write || mode == atomic_write; };
  const auto atomic = [](access_mode mode) { return mode == atomic_read || mode == atomic_write; };
  return (writes(first) || writes(second)) && !(atomic(first) && atomic(second));
}

}  // namespace

void append_ranges(std::vector<range>& all, const const_buffer& memory) {
  constexpr std::size_t most = 1024;
  const auto base = reinterpret_cast<std::uintptr_t>(memory.data);
  const std::size_t before = all.size();
  const auto add = [&](layout::run run) {
    const range next{base + run.offset, base + run.offset + run.size};
    if (all.size() > before && all.back().end == next.begin) {
      all.back().end = next.end;
    } else if (all.size() < most) {
      all.push_back(next);
    }
  };
  if (memory.size == 0) return;
  if (memory.shape == nullptr) return add({0, memory.size});
  // A walk cannot be broken off, so it goes in pieces that double.
  for (std::size_t done = 0; done < memory.size && all.size() < most; done = 2 * done + most) {
    memory.shape->for_each_run(done, std::min(done + most, memory.size - done), add);
  }
}

const claim_set::entry* claim_set::conflict(const claim& wanted) const {
  // Claims that do not conflict rarely nest, so one that reaches `wanted` starts just before it.
  int tries = 16;
  auto next = all_.lower_bound({wanted.space, wanted.bytes.end});
  while (next != all_.begin() && tries-- != 0) {
    const entry& held = (--next)->second;
    if (held.space != wanted.space) break;
    if (held.bytes.end > wanted.bytes.begin && in_conflict(held.mode, wanted.mode)) {
      return &held;
    }
  }
  return nullptr;
}

claim_set::ticket claim_set::add(const claim& wanted, std::uintptr_t holder) {
  return all_.emplace(std::pair(wanted.space, wanted.bytes.begin), entry{wanted, holder});
}

void claim_set::remove(std::vector<ticket>& tickets) noexcept {
  for (const ticket& each : tickets) all_.erase(each);
  tickets.clear();
}

}  // namespace onward::detail::check
