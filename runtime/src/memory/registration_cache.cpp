#include "memory/registration_cache.hpp"

#include <algorithm>
#include <cerrno>

#include "observe/thresholds.hpp"

namespace onward::detail {

bool registration_cache::pays_for(std::span<const std::byte> memory) {
  if (memory.size() < threshold::register_if_kept) return false;
  if (memory.size() >= threshold::register_for_one_use) return true;
  return can_keep() && watcher_->can_watch(page_range::around(memory.data(), memory.size()));
}

registration_cache::lease registration_cache::acquire(std::span<const std::byte> memory,
                                                      rights wanted) {
  const page_range pages = page_range::around(memory.data(), memory.size());
  const bool trusted = can_trust_index();

  entry* found = trusted ? find(pages, rights::destination) : nullptr;
  if (trusted && found == nullptr && wanted == rights::source) found = find(pages, wanted);
  if (found == nullptr) {
    const page_range wider = trusted ? merged(pages, wanted) : pages;
    found = create(wider, wanted);
    if (found == nullptr && wider.size() != pages.size()) found = create(pages, wanted);
    if (found == nullptr) return {};
    // The caller's transfer holds the memory still, so nothing changes before the watch begins;
    // what was merged with it has been watched all along.
    if (trusted && watcher_->watch(pages)) insert(*found);
  } else if (found->users == 0) {
    found->unlink();
    idle_bytes_ -= found->pages.size();
  }
  ++found->users;
  lease granted;
  granted.entry_ = {found, {this}};
  return granted;
}

bool registration_cache::set_aside(std::size_t size) noexcept {
  if (size > limits_.bytes - (bytes_ - idle_bytes_)) return false;
  limits_.bytes -= size;
  while (bytes_ > limits_.bytes) retire(idle_.front());
  return true;
}

bool registration_cache::can_keep() {
  if (limits_.keep && !watcher_) watcher_.emplace();
  return limits_.keep && *watcher_;
}

bool registration_cache::can_trust_index() {
  if (!can_keep() || !watcher_->up_to_date()) return false;
  forget_changed();
  return true;
}

void registration_cache::forget_changed() noexcept {
  if (!watcher_ || !*watcher_) return;
  for (page_range change; (change = watcher_->next_change()).size() != 0;) {
    for (index& entries : indexes_) {
      const auto after = entries.lower_bound(change.end);
      while (after != entries.begin() && std::prev(after)->second->pages.overlaps(change)) {
        retire(*std::prev(after)->second);
      }
    }
  }
}

registration_cache::entry* registration_cache::find(page_range pages, rights granted) noexcept {
  const index& entries = index_for(granted);
  const auto after = entries.upper_bound(pages.begin);
  if (after == entries.begin()) return nullptr;
  entry* nearest = std::prev(after)->second;
  return nearest->pages.holds(pages) ? nearest : nullptr;
}

/// Overlapping entries would pin their common pages twice. Growth is bounded, or a walk along an
/// array would register all that lies behind it at each step.
page_range registration_cache::merged(page_range pages, rights granted) noexcept {
  const index& entries = index_for(granted);
  page_range whole = pages;
  for (auto next = entries.lower_bound(pages.end); next != entries.begin();) {
    const page_range other = (--next)->second->pages;
    if (!other.overlaps(pages)) break;
    whole = {std::min(whole.begin, other.begin), std::max(whole.end, other.end)};
  }
  return whole.size() <= std::min(4 * pages.size(), limits_.bytes / 2) ? whole : pages;
}

registration_cache::entry* registration_cache::create(page_range pages, rights wanted) {
  refusal_ = 0;
  // Destinations are pinned first, and are of no use unless sources can be pinned too.
  const std::size_t in_use = bytes_ - idle_bytes_;
  const bool shares = wanted == rights::destination && in_use != 0;
  if (in_use + pages.size() > (shares ? limits_.bytes / 2 : limits_.bytes)) return nullptr;
  while (bytes_ + pages.size() > limits_.bytes || count_ >= limits_.count) {
    if (idle_.empty()) return nullptr;
    retire(idle_.front());
  }

  auto fresh = std::make_unique<entry>();
  do {
    fresh->region = make_(pages, wanted);
    refusal_ = fresh->region ? 0 : errno;
    // Other libraries pin memory too, and adapters have limits that they do not state.
  } while (!fresh->region && refusal_ != EFAULT && evict_all());
  if (!fresh->region) return nullptr;

  fresh->pages = pages;
  fresh->granted = wanted;
  bytes_ += pages.size();
  ++count_;
  return fresh.release();
}

void registration_cache::insert(entry& fresh) {
  index& entries = index_for(fresh.granted);
  auto next = entries.lower_bound(fresh.pages.begin);
  while (next != entries.end() && fresh.pages.holds(next->second->pages)) retire(*next++->second);
  entries.emplace_hint(next, fresh.pages.begin, &fresh);
  fresh.indexed = true;
}

void registration_cache::release(entry& used) noexcept {
  if (--used.users != 0) return;
  idle_.push_back(used);
  idle_bytes_ += used.pages.size();
  if (!used.indexed) retire(used);
}

void registration_cache::retire(entry& old) noexcept {
  if (old.indexed) index_for(old.granted).erase(old.pages.begin);
  old.indexed = false;
  if (old.users != 0) return;
  const std::unique_ptr<entry> last_owner(&old);
  old.unlink();
  idle_bytes_ -= old.pages.size();
  bytes_ -= old.pages.size();
  --count_;
}

bool registration_cache::evict_all() noexcept {
  const bool any = !idle_.empty();
  while (!idle_.empty()) retire(idle_.front());
  return any;
}

}  // namespace onward::detail
