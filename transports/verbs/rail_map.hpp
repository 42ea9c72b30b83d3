#pragma once

#include <unordered_map>
#include <vector>

#include "address.hpp"
#include "process/directory.hpp"

namespace onward::detail::verbs {

/// The key under which a rank publishes the address of its nth rail.
std::string address_key(std::size_t nth);

/// One of this rank's rails, and the one of a peer that it talks to.
struct leg {
  std::size_t own;
  std::size_t theirs;
  address remote;
  path route;
};

/// Which rail talks to which. Hosts may differ in their adapters, or have a port down, so the two
/// ends of a pair work that out from each other's addresses, and come to the same answer.
class rail_map {
 public:
  explicit rail_map(directory& peers) noexcept : peers_(peers) {}

  /// Adds the next rail. `name` is its port's.
  void add(address own, const std::string& name);
  void publish(std::size_t nearest);

  /// In the order in which both ends try them. Throws `unusable` if there is none.
  const std::vector<leg>& legs_to(int peer);
  /// The leg whose `side` is that rail, or null. Throws as legs_to() does.
  const leg* find(int peer, std::size_t leg::*side, std::size_t nth);

 private:
  [[nodiscard]] std::vector<address> addresses_of(int peer) const;
  [[nodiscard]] std::vector<leg> pair_with(const std::vector<address>& theirs, bool leads) const;
  [[nodiscard]] std::string explain_no_path(int peer, const address& remote) const;

  directory& peers_;
  std::vector<address> own_;
  std::string first_name_;
  std::unordered_map<int, std::vector<leg>> legs_;
};

}  // namespace onward::detail::verbs
