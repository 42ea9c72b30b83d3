#include "protocol/arrivals.hpp"

#include <cstring>
#include <new>

#include <onward/detail/pool.hpp>

namespace onward::detail {

arrival& arrival::make(const incoming& message, bytes data) {
  auto* made = new (allocate_frame(sizeof(arrival) + data.size())) arrival{{}, message, 0, {}};
  if (!data.empty()) std::memcpy(static_cast<void*>(made + 1), data.data(), data.size());
  return *made;
}

void arrival::destroy() noexcept { release_frame(this, sizeof(arrival) + data().size()); }

arrival_queue::~arrival_queue() {
  drop_indexes();
  while (!order_.empty()) order_.pop_front().destroy();
}

void arrival_queue::push(arrival& message) noexcept {
  order_.push_back(stamp(message));
  ++size_;
  if (!indexed_) return;
  for (unsigned pattern = 0; pattern != pattern_count; ++pattern) {
    if (indexes_[pattern]) add_to_index(message, pattern);
  }
}

void arrival_queue::restore(arrival& message) noexcept {
  drop_indexes();
  auto later = order_.begin();
  while (later != order_.end() && (*later).sequence < message.sequence) ++later;
  order_.insert(later, message);
  ++size_;
}

void arrival_queue::remove(arrival& message) noexcept {
  message.unlink();
  --size_;
  if (!indexed_) return;
  remove_from_indexes(message);
  if (size_ == 0) drop_indexes();
}

arrival* arrival_queue::search(const match_key& wanted) noexcept {
  const unsigned pattern = pattern_of(wanted);
  if (!indexes_[pattern]) {
    int tries = 16;
    for (arrival& message : order_) {
      if (with_wildcards(message.key, pattern) == wanted) return &message;
      if (--tries == 0) break;
    }
    if (tries != 0) return nullptr;
  }
  const index_entry* entry = index_for(pattern).find(wanted);
  return entry != nullptr ? entry->owner : nullptr;
}

arrival* arrival_queue::find_transfer(const match_key& key, peer_id peer,
                                      std::uint64_t transfer) noexcept {
  if (order_.empty()) return nullptr;
  const index_entry* entry = index_for(0).find(key, [&](const index_entry& candidate) {
    return candidate.owner->peer == peer && candidate.owner->transfer == transfer;
  });
  return entry != nullptr ? entry->owner : nullptr;
}

arrival_queue::index& arrival_queue::index_for(unsigned pattern) noexcept {
  if (!indexes_[pattern]) {
    indexed_ = true;
    indexes_[pattern] = std::make_unique<index>();
    for (arrival& message : order_) add_to_index(message, pattern);
  }
  return *indexes_[pattern];
}

void arrival_queue::add_to_index(arrival& message, unsigned pattern) noexcept {
  void* memory = allocate_frame(sizeof(index_entry));
  message.entries[pattern] = new (memory) index_entry{{}, &message, pattern};
  indexes_[pattern]->insert(*message.entries[pattern]);
}

void arrival_queue::remove_from_indexes(arrival& message) noexcept {
  for (index_entry*& entry : message.entries) {
    if (entry == nullptr) continue;
    indexes_[entry->pattern]->erase(*entry);
    release_frame(std::exchange(entry, nullptr), sizeof(index_entry));
  }
}

void arrival_queue::drop_indexes() noexcept {
  if (!indexed_) return;
  for (arrival& message : order_) remove_from_indexes(message);
  indexes_ = {};
  indexed_ = false;
}

}  // namespace onward::detail
