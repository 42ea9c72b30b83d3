#include "topology.hpp"

#include <hwloc.h>
#include <sched.h>

#include <memory>
#include <set>

#include "failure.hpp"

namespace onward::mpiexec {
namespace {

using bitmap = std::unique_ptr<hwloc_bitmap_s, void (*)(hwloc_bitmap_t)>;

bitmap make_bitmap() { return {::hwloc_bitmap_alloc(), ::hwloc_bitmap_free}; }

std::vector<cpu_list> objects_of(hwloc_topology_t tree, hwloc_obj_type_t type) {
  std::vector<cpu_list> objects;
  for (hwloc_obj_t each = nullptr; (each = ::hwloc_get_next_obj_by_type(tree, type, each));) {
    cpu_list cpus;
    for (int cpu = -1; (cpu = ::hwloc_bitmap_next(each->cpuset, cpu)) >= 0;) cpus.push_back(cpu);
    // Two kinds of memory beside the same cores are one place to run.
    if (!cpus.empty() && (objects.empty() || objects.back() != cpus)) objects.push_back(cpus);
  }
  return objects;
}

// hwloc's plug-ins find devices, and take longer to load than an empty job takes to run.
hwloc_topology_t start_hwloc() {
  const bool was_unset = std::getenv("HWLOC_PLUGINS_PATH") == nullptr;
  if (was_unset) ::setenv("HWLOC_PLUGINS_PATH", "", 0);
  hwloc_topology_t tree = nullptr;
  checked(::hwloc_topology_init(&tree), "start hwloc");
  if (was_unset) ::unsetenv("HWLOC_PLUGINS_PATH");
  return tree;
}

topology load_topology(const std::string& description) {
  const std::unique_ptr<hwloc_topology, void (*)(hwloc_topology_t)> owner(start_hwloc(),
                                                                          ::hwloc_topology_destroy);
  hwloc_topology_t tree = owner.get();
  // The kernel knows all that is needed, and this component would visit every CPU.
  ::hwloc_topology_set_components(tree, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
  if (!description.empty()) {
    checked(::hwloc_topology_set_synthetic(tree, description.c_str()), "make up a topology");
  }
  checked(::hwloc_topology_load(tree), "read this host's topology");

  topology found;
  found.is_real = ::hwloc_topology_is_thissystem(tree) != 0;
  const bitmap allowed = make_bitmap();
  if (found.is_real && ::hwloc_get_cpubind(tree, allowed.get(), HWLOC_CPUBIND_THREAD) == 0) {
    ::hwloc_topology_restrict(tree, allowed.get(), 0);
  }
  for (const auto type :
       {HWLOC_OBJ_PU, HWLOC_OBJ_CORE, HWLOC_OBJ_L1CACHE, HWLOC_OBJ_L2CACHE, HWLOC_OBJ_L3CACHE,
        HWLOC_OBJ_NUMANODE, HWLOC_OBJ_PACKAGE, HWLOC_OBJ_MACHINE}) {
    found.levels.push_back(objects_of(tree, type));
  }
  const auto stand_in = [&](level missing, level other) {
    if (found.at(missing).empty()) found.levels[static_cast<int>(missing)] = found.at(other);
  };
  stand_in(level::core, level::thread);
  stand_in(level::l1, level::core);
  stand_in(level::l2, level::core);
  stand_in(level::package, level::host);
  stand_in(level::numa, level::package);
  stand_in(level::l3, level::package);
  return found;
}

}  // namespace

topology topology::restricted_to(const cpu_list& kept) const {
  const std::set<int> wanted(kept.begin(), kept.end());
  topology rest = *this;
  for (std::vector<cpu_list>& objects : rest.levels) {
    for (cpu_list& cpus : objects) {
      std::erase_if(cpus, [&](int cpu) { return !wanted.contains(cpu); });
    }
    std::erase(objects, cpu_list{});
  }
  return rest;
}

const topology& own_topology() {
  static const topology own = load_topology("");
  return own;
}

topology synthetic_topology(const std::string& description) { return load_topology(description); }

bool bind_to_cpus(const cpu_list& cpus) {
  std::vector<cpu_set_t> mask(std::ranges::max(cpus) / CPU_SETSIZE + 1);
  const std::size_t bytes = mask.size() * sizeof(cpu_set_t);
  for (const int cpu : cpus) CPU_SET_S(cpu, bytes, mask.data());
  return ::sched_setaffinity(0, bytes, mask.data()) == 0;
}

std::string describe_cpus(const cpu_list& cpus) {
  const bitmap set = make_bitmap();
  for (const int cpu : cpus) ::hwloc_bitmap_set(set.get(), cpu);
  std::string text(::hwloc_bitmap_list_snprintf(nullptr, 0, set.get()), '\0');
  ::hwloc_bitmap_list_snprintf(text.data(), text.size() + 1, set.get());
  return text;
}

}  // namespace onward::mpiexec
