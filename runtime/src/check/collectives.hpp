#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <utility>

#include "check/accesses.hpp"
#include "check/replay.hpp"

namespace onward::detail::check {

/// Brings together the ranks' views of each collective, and compares them.
class collective_matcher {
 public:
  collective_matcher(const glossary& names, replay& order, access_matcher& accesses, reporter& out)
      : names_(names), replay_(order), accesses_(accesses), out_(out) {}

  void start(int rank, collective_start started);
  void complete(int rank, const completion& end);
  /// Compares nothing more on this context.
  void derail(std::uint64_t context);
  /// Once every journal is complete: reports those that some ranks left out.
  void conclude();

  [[nodiscard]] std::size_t held() const noexcept { return held_; }

 private:
  using view = std::pair<const int, collective_start>;
  struct gathering : dependency {
    std::map<int, collective_start> views;
  };

  /// Returns false if the two are not even the same collective.
  bool compare_terms(const view& first, const view& second);
  void compare_data(const gathering& all);
  void compare_data(const view& giver, const view& taker);
  void close(gathering& all);
  [[nodiscard]] witness side(const view& of, std::string detail) const;

  const glossary& names_;
  replay& replay_;
  access_matcher& accesses_;
  reporter& out_;
  /// By context and sequence, until every rank has started it.
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::shared_ptr<gathering>> gathering_;
  /// By rank and operation, until that rank has completed it.
  std::map<std::pair<int, std::uint64_t>, std::shared_ptr<gathering>> open_;
  std::set<std::uint64_t> derailed_;
  std::size_t held_ = 0;
};

}  // namespace onward::detail::check
