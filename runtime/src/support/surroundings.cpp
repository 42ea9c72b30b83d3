#include "support/surroundings.hpp"

#include <dlfcn.h>
#include <hwloc.h>
#include <hwloc/linux.h>
#include <unistd.h>

namespace onward::detail {
namespace {

void* hwloc_library() {
  static void* const handle = ::dlopen("libhwloc.so.15", RTLD_NOW | RTLD_LOCAL);
  return handle;
}

// Every version with that name has these functions.
#define ONWARD_HWLOC(name) \
  reinterpret_cast<decltype(&hwloc_##name)>(::dlsym(hwloc_library(), "hwloc_" #name))

auto new_processor_set() {
  return std::unique_ptr<hwloc_bitmap_s, void (*)(hwloc_bitmap_t)>(ONWARD_HWLOC(bitmap_alloc)(),
                                                                   ONWARD_HWLOC(bitmap_free));
}

bool holds(const hwloc_obj& part, hwloc_const_bitmap_t processors) {
  return ONWARD_HWLOC(bitmap_isincluded)(processors, part.cpuset) != 0;
}

}  // namespace

surroundings::surroundings(const std::string& processors) {
  hwloc_topology_t made = nullptr;
  if (hwloc_library() == nullptr || ONWARD_HWLOC(topology_init)(&made) != 0) return;
  tree_.reset(made, ONWARD_HWLOC(topology_destroy));
  // An adapter may be nearest to processors that this job may not use. The x86 component would
  // visit every processor, to learn nothing that matters here.
  ONWARD_HWLOC(topology_set_flags)(made, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
  ONWARD_HWLOC(topology_set_components)(made, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
  if (ONWARD_HWLOC(topology_load)(made) != 0) return;

  const auto own = new_processor_set();
  const int failure =
      processors.empty()
          ? ONWARD_HWLOC(get_proc_cpubind)(made, ::getpid(), own.get(), HWLOC_CPUBIND_THREAD)
          : ONWARD_HWLOC(bitmap_list_sscanf)(own.get(), processors.c_str());
  if (failure != 0) return;
  parts_.push_back(ONWARD_HWLOC(get_obj_by_depth)(made, 0, 0));
  for (const hwloc_obj* part = parts_.back()->first_child; part != nullptr;) {
    const bool inside = holds(*part, own.get());
    if (inside) parts_.push_back(part);
    part = inside ? part->first_child : part->next_sibling;
  }
}

cache_place surroundings::place() const noexcept {
  cache_place names{};
  std::size_t count = 0;
  for (const hwloc_obj* part : parts_) {
    const bool shares_memory = part->type == HWLOC_OBJ_PACKAGE || part->type == HWLOC_OBJ_L3CACHE ||
                               part->memory_arity != 0;
    if (!shares_memory || part->parent == nullptr || count == names.size()) continue;
    names[count++] = 1 + ONWARD_HWLOC(bitmap_first)(part->cpuset);
  }
  return names;
}

int surroundings::distance_to(const std::string& mask_file) const {
  if (parts_.empty()) return 0;
  const auto theirs = new_processor_set();
  const bool known = ONWARD_HWLOC(linux_read_path_as_cpumask)(mask_file.c_str(), theirs.get()) == 0;
  const hwloc_obj* common = parts_.front();
  for (const hwloc_obj* part : parts_) {
    if (known && holds(*part, theirs.get())) common = part;
  }
  return ONWARD_HWLOC(bitmap_weight)(common->cpuset);
}

#undef ONWARD_HWLOC

}  // namespace onward::detail
