// Gives one host's ranks their CPUs.
#pragma once

#include <map>
#include <set>

#include "layout.hpp"
#include "rank_file.hpp"

namespace onward::mpiexec {

class host_binder {
 public:
  /// `host` must outlive the binder.
  host_binder(std::string name, const topology& host) : name_(std::move(name)), host_(host) {}

  /// How many ranks of `width` CPUs each fit on the empty host, if none may straddle two objects of
  /// the level `within`.
  [[nodiscard]] int capacity(const layout& wanted, int width, level within);

  /// Takes the host's next `count` ranks, and returns the object that each is mapped to.
  std::vector<int> add(const layout& wanted, int count);
  /// Takes the next rank from a rank file. Throws if the host lacks its cores.
  void add(const layout& wanted, const std::vector<core_range>& cores);
  [[nodiscard]] int size() const { return static_cast<int>(cpus_.size()); }

  /// Call it after the last rank. Ranks that do not fit are best left to the kernel, and then
  /// `notes` says so.
  void finish(words& notes);
  /// For ranks in the order taken. Empty for one that is not bound.
  [[nodiscard]] const cpu_list& cpus_of(int index) const { return cpus_.at(index); }

 private:
  [[nodiscard]] topology part_for(const layout& wanted);
  [[nodiscard]] int load_of(const cpu_list& object, level depth) const;
  [[nodiscard]] std::vector<const cpu_list*> least_used(const topology& part,
                                                        const cpu_list& region,
                                                        const binding& how) const;
  [[nodiscard]] bool has_room(const topology& part, const cpu_list& region,
                              const binding& how) const;
  cpu_list claim(const topology& part, const cpu_list& region, const binding& how);
  void share_out();

  std::string name_;
  const topology& host_;
  std::vector<cpu_list> cpus_;
  std::vector<std::pair<std::size_t, std::size_t>> sharers_;  // Each one's object and index.
  std::map<std::pair<level, int>, int> loads_;                // By an object's level and first CPU.
  std::map<level, std::size_t> turns_;
  std::map<std::vector<cpu_list>, std::size_t> list_turns_;  // Programs may share their lists.
  std::set<std::string> notes_;
};

/// The level that counts as one CPU.
level cpu_level(const layout& wanted);

}  // namespace onward::mpiexec
