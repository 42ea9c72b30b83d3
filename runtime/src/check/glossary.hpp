#pragma once

#include <string>
#include <utility>
#include <vector>

#include "check/events.hpp"
#include "check/signatures.hpp"

namespace onward::detail::check {

/// What the numbers in each rank's journal stand for. A number that it never defined throws.
class glossary {
 public:
  explicit glossary(int ranks) : sites_(ranks), patterns_(ranks, {pattern{}}) {}

  [[nodiscard]] std::size_t ranks() const noexcept { return sites_.size(); }
  void define(int rank, site next) { sites_.at(rank).push_back(std::move(next)); }
  void define(int rank, pattern next) { patterns_.at(rank).push_back(std::move(next)); }

  [[nodiscard]] const site& site_of(int rank, site_id id) const { return sites_[rank].at(id); }
  [[nodiscard]] const pattern& pattern_of(int rank, const signature& data) const {
    return patterns_[rank].at(data.repeated);
  }
  [[nodiscard]] std::string name(int rank, const signature& data) const {
    return name_signature(pattern_of(rank, data), data.bytes);
  }

 private:
  std::vector<std::vector<site>> sites_;
  std::vector<std::vector<pattern>> patterns_;
};

}  // namespace onward::detail::check
