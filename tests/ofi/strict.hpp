// A stand-in for libfabric.so.1 that makes the real library's tcp;ofi_rxm behave as the provider
// named by STRICT_FABRIC is documented to. It ends the process if its caller breaks a rule.
// It serves one endpoint in a process.
#pragma once

#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace strict {

enum class sleeping : std::uint8_t {
  no_descriptor,
  descriptor,
  misses_events,  ///< There is a descriptor, but it never turns readable.
};

struct profile {
  std::string_view name;
  const char* provider;
  int mr_mode;
  std::size_t key_size;
  std::uint64_t mode;
  std::size_t longest_message;
  sleeping wait;
  bool reorders_sends;
  bool has_delivery_complete;
  /// A send completes at once, and may still need its sender to poll: its first copy is lost.
  bool completes_early;
};

const profile& chosen();

/// Fewer than any real provider's, so that the tests meet it.
inline constexpr std::size_t transmit_depth = 48;

void require(bool holds, const char* rule);

/// Points `table` at a copy that may be changed, and keeps the provider's own in `original`.
template <class Table>
Table& take_over(Table*& table, Table& original) {
  static Table copy;
  original = copy = *table;
  table = &copy;
  return copy;
}

// strict_regions.cpp

void watch_regions(fid_domain& domain);
[[nodiscard]] bool has_bound_regions();
/// Checks a local buffer against the descriptor that came with it.
void check_descriptor(const void* data, std::size_t size, void* descriptor, std::uint64_t access);
/// The first byte of this process's region with that key, or null.
std::byte* own_region(std::uint64_t key);
/// The real provider addresses a region from 0.
std::uint64_t real_address(std::uint64_t address, std::uint64_t key);

// strict_traffic.cpp

void watch_queue(fid_cq& queue, std::size_t size);
void watch_traffic(fid_ep& endpoint);
[[nodiscard]] bool holds_operations();

}  // namespace strict
