#include "nearness.hpp"

#include <hwloc.h>

#include <algorithm>

namespace onward::detail::verbs {
namespace {

/// Loaded only on a host that has a choice of adapters.
struct hwloc_library {
  decltype(&hwloc_topology_init) init;
  decltype(&hwloc_topology_set_flags) set_flags;
  decltype(&hwloc_topology_set_components) set_components;
  decltype(&hwloc_topology_load) load;
  decltype(&hwloc_topology_destroy) destroy;
  decltype(&hwloc_get_obj_by_depth) object_at;
  decltype(&hwloc_get_cpubind) get_binding;
  decltype(&hwloc_bitmap_alloc) make_set;
  decltype(&hwloc_bitmap_free) free_set;
  decltype(&hwloc_bitmap_list_sscanf) parse_list;
  decltype(&hwloc_bitmap_isincluded) is_within;
  decltype(&hwloc_bitmap_weight) size_of;
  int (*read_set)(const char* path, hwloc_bitmap_t into);

  hwloc_library() {
    const shared_object object("libhwloc.so.15", "libhwloc15");
    object.bind(init, "hwloc_topology_init");
    object.bind(set_flags, "hwloc_topology_set_flags");
    object.bind(set_components, "hwloc_topology_set_components");
    object.bind(load, "hwloc_topology_load");
    object.bind(destroy, "hwloc_topology_destroy");
    object.bind(object_at, "hwloc_get_obj_by_depth");
    object.bind(get_binding, "hwloc_get_cpubind");
    object.bind(make_set, "hwloc_bitmap_alloc");
    object.bind(free_set, "hwloc_bitmap_free");
    object.bind(parse_list, "hwloc_bitmap_list_sscanf");
    object.bind(is_within, "hwloc_bitmap_isincluded");
    object.bind(size_of, "hwloc_bitmap_weight");
    object.bind(read_set, "hwloc_linux_read_path_as_cpumask");
  }
};

/// For each port, the processors in the smallest part of the host that holds it and the rank.
std::vector<int> distances_to(std::span<const port> ports, const std::string& processors) {
  const hwloc_library api;
  hwloc_topology_t made = nullptr;
  check(api.init(&made), "hwloc_topology_init");
  const owned<hwloc_topology, void> tree(made, {api.destroy});
  // An adapter may be nearest to processors that this job may not use. The x86 component would
  // visit every processor, to learn nothing that matters here.
  api.set_flags(made, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
  api.set_components(made, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
  check(api.load(made), "hwloc_topology_load");

  const owned<hwloc_bitmap_s, void> own(api.make_set(), {api.free_set});
  const owned<hwloc_bitmap_s, void> local(api.make_set(), {api.free_set});
  check(processors.empty() ? api.get_binding(made, own.get(), HWLOC_CPUBIND_THREAD)
                           : api.parse_list(own.get(), processors.c_str()),
        "hwloc_get_cpubind");
  std::vector<int> distances;
  for (const port& each : ports) {
    hwloc_obj_t common = api.object_at(made, 0, 0);
    const bool known = api.read_set((each.bus_directory + "/local_cpus").c_str(), local.get()) == 0;
    for (hwloc_obj_t part = common->first_child; known && part != nullptr;) {
      const bool holds_both = api.is_within(own.get(), part->cpuset) != 0 &&
                              api.is_within(local.get(), part->cpuset) != 0;
      if (holds_both) common = part;
      part = holds_both ? part->first_child : part->next_sibling;
    }
    distances.push_back(api.size_of(common->cpuset));
  }
  return distances;
}

}  // namespace

std::size_t nearest_port(std::span<const port> ports, const std::string& processors, int rank) {
  std::vector<int> distances(ports.size());
  try {
    if (ports.size() > 1) distances = distances_to(ports, processors);
  } catch (const unusable&) {
    std::ranges::fill(distances, 0);
  }
  std::vector<std::size_t> nearest;
  for (std::size_t i = 0; i < ports.size(); ++i) {
    if (distances[i] == std::ranges::min(distances)) nearest.push_back(i);
  }
  return nearest[static_cast<std::size_t>(rank) % nearest.size()];
}

}  // namespace onward::detail::verbs
