#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

struct hwloc_topology;
struct hwloc_obj;

namespace onward::detail {

/// Names the package, the NUMA node and the last cache that hold all of a rank's processors,
/// whichever is largest first. The rest is 0.
using cache_place = std::array<std::uint32_t, 3>;

/// The parts of this host that hold a rank's processors, by hwloc, which is loaded for this.
/// Without that library, nothing is nearer than anything else.
class surroundings {
 public:
  /// `processors` is a list such as "0-3,8", or empty for those that the main thread is bound to.
  explicit surroundings(const std::string& processors = {});

  [[nodiscard]] cache_place place() const noexcept;
  /// How many processors the smallest part has that also holds those in this file of the kernel's.
  [[nodiscard]] int distance_to(const std::string& mask_file) const;

 private:
  std::shared_ptr<hwloc_topology> tree_;
  std::vector<const hwloc_obj*> parts_;  // From the whole host inwards.
};

}  // namespace onward::detail
