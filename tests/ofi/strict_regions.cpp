// The modes of memory registration.

#include <rdma/fi_errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include <memory>
#include <set>

#include "strict.hpp"

namespace strict {
namespace {

/// A key that the provider chooses holds the region's address, so that an origin can find it.
constexpr int address_bits = 48;

struct watched_region : fid_mr {
  fid_domain* domain = nullptr;
  fid_mr* real = nullptr;  // Null until it is enabled.
  const std::byte* data = nullptr;
  std::size_t size = 0;
  std::uint64_t access = 0;
  std::uint64_t real_key = 0;
  bool bound = false;
};

fi_ops_mr real_registrar;
std::set<const void*>& live_regions = *new std::set<const void*>;
std::size_t bound_regions = 0;
std::uint64_t keys_made = 0;

bool has_mode(int bit) { return (chosen().mr_mode & bit) != 0; }
watched_region& region_of(fid* handle) {
  return static_cast<watched_region&>(*reinterpret_cast<fid_mr*>(handle));
}

bool can_pin(const void* data, std::size_t size, std::uint64_t access) {
  const std::size_t before = reinterpret_cast<std::uintptr_t>(data) % ::sysconf(_SC_PAGESIZE);
  const bool written = (access & (FI_RECV | FI_READ | FI_REMOTE_WRITE)) != 0;
  return ::madvise(static_cast<char*>(const_cast<void*>(data)) - before, before + size,
                   written ? MADV_POPULATE_WRITE : MADV_POPULATE_READ) == 0;
}

int enable(watched_region& region) {
  const int result =
      real_registrar.reg(&region.domain->fid, region.data, region.size, region.access, 0,
                         region.real_key, 0, &region.real, nullptr);
  if (result == 0) region.key = region.real_key;
  return result;
}

int close_region(fid* handle) {
  const std::unique_ptr<watched_region> region(&region_of(handle));
  live_regions.erase(region.get());
  if (region->bound) --bound_regions;
  return region->real != nullptr ? fi_close(&region->real->fid) : 0;
}

int bind_region(fid* handle, fid* to, std::uint64_t /*flags*/) {
  require(has_mode(FI_MR_ENDPOINT) && to->fclass == FI_CLASS_EP, "only FI_MR_ENDPOINT binds");
  region_of(handle).bound = true;
  ++bound_regions;
  return 0;
}

int control_region(fid* handle, int command, void* /*argument*/) {
  require(command == FI_ENABLE && region_of(handle).bound, "a region is bound, and then enabled");
  return enable(region_of(handle));
}

int make_region(fid* domain, const void* data, std::size_t size, std::uint64_t access,
                std::uint64_t /*offset*/, std::uint64_t key, std::uint64_t /*flags*/, fid_mr** made,
                void* /*context*/) {
  static fi_ops table = [] {
    fi_ops filled{};
    filled.size = sizeof filled;
    filled.close = close_region;
    filled.bind = bind_region;
    filled.control = control_region;
    return filled;
  }();
  if (!can_pin(data, size, access)) return -FI_EFAULT;
  if (has_mode(FI_MR_PROV_KEY)) {
    key = reinterpret_cast<std::uintptr_t>(data) | ++keys_made << address_bits;
  } else if (chosen().key_size < sizeof key && key >> 8 * chosen().key_size != 0) {
    return -FI_EKEYREJECTED;
  }
  auto region = std::make_unique<watched_region>();
  region->fid = {FI_CLASS_MR, nullptr, &table};
  region->mem_desc = region.get();
  region->key = FI_KEY_NOTAVAIL;
  region->domain = reinterpret_cast<fid_domain*>(domain);
  region->data = static_cast<const std::byte*>(data);
  region->size = size;
  region->access = access;
  region->real_key = key;
  if (const int result = has_mode(FI_MR_ENDPOINT) ? 0 : enable(*region)) return result;
  live_regions.insert(region.get());
  *made = region.release();
  return 0;
}

}  // namespace

void watch_regions(fid_domain& domain) { take_over(domain.mr, real_registrar).reg = make_region; }

bool has_bound_regions() { return bound_regions != 0; }

void check_descriptor(const void* data, std::size_t size, void* descriptor, std::uint64_t access) {
  if (descriptor == nullptr)
    return require(!has_mode(FI_MR_LOCAL), "FI_MR_LOCAL needs descriptors");
  require(live_regions.contains(descriptor), "a descriptor names an open region");
  const auto& region = *static_cast<const watched_region*>(descriptor);
  const auto* first = static_cast<const std::byte*>(data);
  require(region.real != nullptr, "a region is enabled before it is used");
  require(first >= region.data && first + size <= region.data + region.size,
          "a buffer lies in its descriptor's region");
  require((region.access & access) == access, "a region allows what is done with it");
}

std::byte* own_region(std::uint64_t key) {
  for (const void* each : live_regions) {
    const auto& region = *static_cast<const watched_region*>(each);
    if (region.key == key) return const_cast<std::byte*>(region.data);
  }
  return nullptr;
}

std::uint64_t real_address(std::uint64_t address, std::uint64_t key) {
  return has_mode(FI_MR_VIRT_ADDR) ? address - key % (std::uint64_t{1} << address_bits) : address;
}

}  // namespace strict
