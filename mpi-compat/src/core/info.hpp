#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/object.hpp"

namespace onward::mpi {

/// Keys and values, in the order in which they were first set.
class info_entries {
 public:
  using entry = std::pair<std::string, std::string>;

  [[nodiscard]] const std::string* find(std::string_view key) const noexcept;
  [[nodiscard]] const std::vector<entry>& all() const noexcept { return entries_; }
  void set(std::string_view key, std::string_view value);
  void merge(const info_entries& newer);
  bool erase(std::string_view key) noexcept;

 private:
  std::vector<entry> entries_;
};

/// A copy of what an info argument holds; nothing for MPI_INFO_NULL.
info_entries hints_of(MPI_Info info);
MPI_Info publish_info(info_entries entries);

}  // namespace onward::mpi
