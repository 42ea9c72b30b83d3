#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <vector>

#include "check/glossary.hpp"

namespace onward::detail::check {

/// "writes bytes 0 to 7 at rank 1".
std::string name_access(const claim& access);

/// Finds conflicts among the one-sided accesses of different ranks.
class access_matcher {
 public:
  using by_origin = std::map<int, std::vector<claim>>;

  access_matcher(const glossary& names, reporter& out) : names_(names), out_(out) {}

  /// For accesses that nothing orders.
  void compare(const by_origin& concurrent);

  /// The nth epoch that an origin ends at a target belongs to the nth exposure that names it.
  void take(exposure opened);
  void take(int origin, access_end ended);

  [[nodiscard]] std::size_t held() const noexcept { return held_; }

 private:
  struct target {
    std::deque<std::vector<int>> exposures;
    std::multimap<int, std::vector<claim>> ended;
  };

  void close_exposures(std::uint64_t space);

  const glossary& names_;
  reporter& out_;
  std::map<std::uint64_t, target> targets_;
  std::size_t held_ = 0;
};

}  // namespace onward::detail::check
