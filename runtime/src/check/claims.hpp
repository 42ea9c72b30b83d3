#pragma once

#include <cstdint>
#include <map>
#include <tuple>
#include <utility>
#include <vector>

#include <onward/detail/check.hpp>

namespace onward::detail::check {

/// A rank numbers its sites in the order in which it meets them.
using site_id = std::uint32_t;

/// Bytes [begin, end) of this process's memory, or of one rank's part of a window.
struct range {
  std::uint64_t begin;
  std::uint64_t end;

  static auto fields(auto& r) { return std::tie(r.begin, r.end); }
};

/// Adds the runs of a buffer, in packed order, until `all` has 1,024.
void append_ranges(std::vector<range>& all, const const_buffer& memory);

/// The use of some bytes by an operation.
struct claim {
  static constexpr std::uint64_t own_memory = 0;

  std::uint64_t space;  ///< own_memory, or a hash of a window and a rank.
  range bytes;
  access_mode mode;
  site_id at;
  int owner_of_bytes;  ///< In a window: the target, as a rank of the job.

  static auto fields(auto& c) { return std::tie(c.space, c.bytes, c.mode, c.at, c.owner_of_bytes); }
};

/// Claims that are in force together. It may overlook a conflict, but never invents one.
class claim_set {
 public:
  struct entry : claim {
    /// Whatever identifies the claimant.
    std::uintptr_t holder;
  };
  using table = std::multimap<std::pair<std::uint64_t, std::uint64_t>, entry>;
  using ticket = table::iterator;

  /// A claim that `wanted` conflicts with, or null.
  [[nodiscard]] const entry* conflict(const claim& wanted) const;
  ticket add(const claim& wanted, std::uintptr_t holder);
  /// Empties `tickets`.
  void remove(std::vector<ticket>& tickets) noexcept;
  [[nodiscard]] std::size_t size() const noexcept { return all_.size(); }

 private:
  table all_;  // By space and first byte.
};

}  // namespace onward::detail::check
