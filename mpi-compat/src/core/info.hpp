#pragma once

#include <optional>
#include <span>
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

/// The number in a hint's value, which may have a sign, and blanks on both sides.
std::optional<long> integer_hint(const std::string& value, int base = 10);

/// A copy of what an info argument holds; nothing for MPI_INFO_NULL. A call that uses no hint
/// drops the result, and so still checks the handle.
info_entries hints_of(MPI_Info info);
MPI_Info publish_info(info_entries entries);

/// A hint that the standard defines for some kind of object.
struct known_hint {
  std::string_view key;
  /// Empty if it has none. A hint whose default is true or false takes only those.
  std::string_view default_value;
};

/// What a get_info call returns: the known hints, as given or by default, and no others.
MPI_Info publish_hints_in_use(const info_entries& given, std::span<const known_hint> known);

}  // namespace onward::mpi
