#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>

#include <onward/detail/list.hpp>

#include "memory/page_watcher.hpp"

namespace onward::detail {

/// A source is registered without write access, which read-only pages would refuse.
enum class rights : std::uint8_t { source, destination };

/// Pages that a device may reach. A transport derives from this to hold its handle and its keys.
struct registration {
  virtual ~registration() = default;
};

/// Registers the application's memory, within a budget, and keeps what the kernel lets it watch.
/// It never waits: when eviction does not make room it refuses, and the message is copied.
class registration_cache {
  struct entry;

 public:
  /// Makes a registration, or returns null and sets errno.
  using registrar = std::function<std::unique_ptr<registration>(page_range, rights)>;

  struct limits {
    std::size_t bytes = 0;  // Both count the registrations in use, too.
    std::size_t count = 0;
    bool keep = true;  // Whether registrations outlive their transfers.
  };

  /// Keeps a registration from eviction. Empty if it was refused.
  class lease {
   public:
    explicit operator bool() const noexcept { return entry_ != nullptr; }
    /// What the registrar made. It may cover more than was asked for.
    template <class Registration>
    [[nodiscard]] const Registration& as() const noexcept {
      return static_cast<const Registration&>(*entry_->region);
    }
    /// Ends the lease, and revokes the registration as soon as no other lease holds it.
    void revoke() noexcept {
      if (entry_) entry_.get_deleter().cache->retire(*entry_);
      entry_.reset();
    }

   private:
    friend registration_cache;
    struct give_back {
      registration_cache* cache;
      void operator()(entry* used) const noexcept { cache->release(*used); }
    };
    std::unique_ptr<entry, give_back> entry_;
  };

  registration_cache(registrar make, limits bounds) noexcept
      : make_(std::move(make)), limits_(bounds) {}
  /// Every lease must have ended.
  ~registration_cache() { evict_all(); }
  registration_cache(const registration_cache&) = delete;
  registration_cache& operator=(const registration_cache&) = delete;

  /// Whether registering this memory is likely to cost less than copying it.
  bool pays_for(std::span<const std::byte> memory);
  lease acquire(std::span<const std::byte> memory, rights wanted);
  /// After a refusal: the registrar's error, or 0 if the budget was the cause.
  [[nodiscard]] int refusal() const noexcept { return refusal_; }

  /// Takes bytes out of the budget, for memory that is registered apart, or returns false.
  bool set_aside(std::size_t size) noexcept;
  void restore(std::size_t size) noexcept { limits_.bytes += size; }

  /// Unpins memory that the program has given back to the kernel.
  void forget_changed() noexcept;
  /// Returns whether there was anything to evict.
  bool evict_all() noexcept;

 private:
  /// Owned by its leases together, and with none by `idle_`.
  struct entry : list_hook {
    page_range pages;
    std::unique_ptr<registration> region;
    rights granted = rights::source;
    bool indexed = false;
    std::size_t users = 0;
  };
  /// By first address. No entry holds another, so that is also the order of their last addresses.
  using index = std::map<std::uintptr_t, entry*>;

  index& index_for(rights granted) noexcept { return indexes_[static_cast<std::size_t>(granted)]; }
  bool can_keep();
  bool can_trust_index();
  entry* find(page_range pages, rights granted) noexcept;
  page_range merged(page_range pages, rights granted) noexcept;
  entry* create(page_range pages, rights wanted);
  void insert(entry& fresh);
  void release(entry& used) noexcept;
  /// Takes an entry out of its index, and destroys it unless it is in use.
  void retire(entry& old) noexcept;

  registrar make_;
  limits limits_;
  std::optional<page_watcher> watcher_;  // Made on first use: it starts a thread.
  std::array<index, 2> indexes_;
  list<entry> idle_;  // Least recently used first.
  std::size_t bytes_ = 0;
  std::size_t idle_bytes_ = 0;
  std::size_t count_ = 0;
  int refusal_ = 0;
};

}  // namespace onward::detail
