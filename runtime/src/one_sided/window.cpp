// A window's memory: making it, finding it, and giving it back.

#include <onward/window.hpp>

#include <algorithm>
#include <string>

#include <onward/collectives.hpp>
#include <onward/layout.hpp>

#include "collectives/collective.hpp"
#include "collectives/record.hpp"
#include "one_sided/window_state.hpp"

namespace onward::detail {
namespace {

enum class window_flavour : std::uint8_t { given, allocated, shared };

/// Allocates and maps a block that begins with the locks of so many parts. Returns false if the
/// host's memory has no room.
bool own_block(window_state& window, std::size_t size, std::size_t parts) {
  host_memory* host = window.host();
  const auto block = host != nullptr ? host->allocate(size) : std::nullopt;
  mapping memory = block ? host->map(*block, size) : mapping();
  if (!memory) return false;
  for (part_locks& locks : std::span(reinterpret_cast<part_locks*>(memory.data()), parts)) {
    locks.initialise();
  }
  window.blocks[*block] = std::move(memory);
  window.owned_block = *block;
  window.owned_block_size = size;
  return true;
}

std::byte* allocate_part(window_state& window, part_description& mine) {
  if (window.comm.size() > 1 && own_block(window, sizeof(part_locks) + mine.size, 1)) {
    mine.block = window.owned_block;
    mine.block_size = window.owned_block_size;
    mine.data_offset = sizeof(part_locks);
    return window.blocks[mine.block].data() + mine.data_offset;
  }
  window.private_memory = mapping::anonymous(std::max<std::size_t>(mine.size, 1));
  mine.failed = window.private_memory ? 0 : 1;
  return window.private_memory.data();
}

/// The block of a part with a number holds its locks, its gate and, in a dynamic window, its
/// regions.
std::size_t regions_offset(const window_state& window) noexcept {
  constexpr std::size_t step = alignof(region_list);
  return (sizeof(part_locks) + gate::footprint(window.comm.size()) + step - 1) / step * step;
}

/// Lets the other ranks of the host reach memory that they cannot map, if there is room for that.
void number_part(window_state& window, const std::byte* memory, part_description& mine) {
  int neighbours = 0;
  for (int rank = 0; rank != window.comm.size(); ++rank) {
    neighbours += window.shares_memory(rank) ? 1 : 0;
  }
  if (neighbours < 2) return;
  const std::optional<std::uint64_t> desk_block = window.clerk.open_desk(*window.host());
  const std::size_t size = regions_offset(window) + (window.dynamic ? sizeof(region_list) : 0);
  if (!desk_block || !own_block(window, size, 1)) return;
  mine.block = window.owned_block;
  mine.block_size = size;
  mine.number = window.clerk.next_part_number();
  mine.desk_block = *desk_block;
  mine.address = reinterpret_cast<std::uintptr_t>(memory);
}

/// Lays the parts out in one block, after all their locks. Returns its size.
std::uint64_t lay_out_together(std::vector<part_description>& parts) noexcept {
  std::uint64_t end = parts.size() * sizeof(part_locks);
  for (std::size_t i = 0; i != parts.size(); ++i) {
    parts[i].locks_offset = i * sizeof(part_locks);
    parts[i].data_offset = std::exchange(end, end + parts[i].size);
  }
  return end;
}

routine open_window(communicator comm, window_state& window, window_flavour flavour,
                    std::byte* memory, part_description mine) {
  routine& self = co_await this_routine{};
  communicator own;
  routine duplicated = duplicate_for(context_owner::window, comm, own, self.site());
  co_await duplicated;
  if (!own) co_return;
  window.comm = own;

  const bool together = flavour == window_flavour::shared && comm.size() > 1;
  if (flavour != window_flavour::given && !together) memory = allocate_part(window, mine);
  if (!together && mine.failed == 0) mine.rdma = open_rdma(window, {memory, mine.size});
  if (flavour == window_flavour::given && !mine.rdma.registered) number_part(window, memory, mine);
  std::vector<part_description> parts(static_cast<std::size_t>(comm.size()));
  const mutable_buffer all_parts{parts.data(), parts.size() * sizeof mine};
  const const_buffer my_part{&mine, sizeof mine};
  co_await allgather(own, my_part, all_parts, self.site());
  if (self.failed()) co_return;
  window.parts = std::move(parts);

  if (together) {
    for (int rank = 0; rank != comm.size(); ++rank) {
      if (window.shares_memory(rank)) continue;
      throw error(errc::invalid_argument, "allocate_shared", rank,
                  "the ranks share no memory; split the communicator by host, and let "
                  "ONWARD_TRANSPORTS include shm");
    }
    const std::uint64_t size = lay_out_together(window.parts);
    std::uint64_t block =
        comm.rank() == 0 && own_block(window, size, window.parts.size()) ? window.owned_block : 0;
    const mutable_buffer number{&block, sizeof block};
    co_await broadcast(own, number, 0, self.site());
    if (self.failed()) co_return;
    for (part_description& part : window.parts) {
      part.block = block;
      part.block_size = size;
      part.failed = block == 0 ? 1 : 0;
    }
  }
  for (int rank = 0; rank != comm.size(); ++rank) {
    if (window.parts[rank].failed == 0) continue;
    throw error(errc::out_of_resources, "allocate", rank,
                "there is no memory for its part of " + std::to_string(window.parts[rank].size) +
                    " bytes; ask for less");
  }

  window_target& local = window.target(comm.rank());
  if (local.locks == nullptr && together) {
    self.fail({errc::out_of_resources, "allocate_shared", error::no_peer,
               "the window cannot be mapped; raise ulimit -v"});
  }
  if (!local.mapped) local.data = memory;
  local.mapped = true;
  if (local.locks == nullptr) {
    window.private_locks.initialise();
    local.locks = &window.private_locks;
  }
  window.own = &local;
  if (mine.number != 0) window.clerk.add_part(mine.number, window);
  window.services.push_back(named({"a window's service"}, accept_origins(window.comm, window)));
  window.services.back().start();
  routine connected = named(self.site(), connect_rdma(window.comm, window));
  co_await connected;
  end_opening(own);
}

bool has_number(const window_state& window) noexcept {
  return window.own != nullptr && window.parts[window.own->rank].number != 0;
}

routine close_window(const communicator& comm, window_state& window) {
  const routine& self = co_await this_routine{};
  routine fenced = named(self.site(), fence_window(comm, window));
  co_await fenced;
  window.stop_serving();
  for (routine& service : window.services) {
    const auto ended = [&service] { return service.done(); };
    until end(window.owner(), peer_id::any, ended);
    co_await end;
  }
  if (has_number(window)) co_await shut_gate(comm, window);
  routine revoked = named(self.site(), close_rdma(comm, window));
  co_await revoked;
  // Only now is it certain that no other rank will touch the block; after a failure it never is.
  if (window.owned_block_size != 0 && !state_of(comm).is_broken()) {
    window.host()->release(window.owned_block, window.owned_block_size);
  }
}

template <class Change>
void publish_regions(window_state& window, Change change) {
  if (!window.dynamic || window.stopping || !has_number(window)) return;
  if (const update_lock hold(*window.own->locks); hold) change(*window.own->regions);
}

routine begin_opening(std::unique_ptr<window_state>& state, const communicator& comm,
                      window_flavour flavour, std::byte* memory, std::size_t size, int unit,
                      call_site site) {
  const engine::guard hold(engine_of(comm));
  state = std::make_unique<window_state>(comm);
  part_description mine;
  mine.size = size;
  mine.unit = unit;
  return named(site, open_window(comm, *state, flavour, memory, mine));
}

}  // namespace

window_state::~window_state() {
  const engine::guard hold(owner());
  const bool reachable = !stopping && has_number(*this);
  stop_serving();
  if (reachable) shut_gate(comm, *this).wait();
  services.clear();
  // Completions would erase from the list under its own destructor, so take each out first.
  while (!launched.empty()) {
    std::list<launched_access> one;
    one.splice(one.begin(), launched, launched.begin());
  }
  targets.clear();  // They may be in the clerk's list.
}

void window_state::stop_serving() noexcept {
  stopping = true;
  if (has_number(*this)) clerk.remove_part(parts[own->rank].number);
  for (const routine& service : services) {
    if (operation* step = access::awaited(service)) step->cancel();
  }
}

pending_access::pending_access(window_state& window, int rank) : number(++window.accesses) {
  window.target(rank).pending.push_back(*this);
}

bool window_state::shares_memory(int rank) const noexcept {
  return host() != nullptr && host()->shared_with(peer_at(comm, rank));
}

window_target& window_state::find_target(int rank) {
  const auto [place, fresh] = targets.try_emplace(rank, *this, rank);
  window_target& found = place->second;
  const part_description& theirs = parts[rank];
  if (!fresh || theirs.block_size == 0 || !shares_memory(rank)) return found;
  mapping& block = blocks[theirs.block];
  if (!block) block = host()->map(theirs.block, theirs.block_size);
  if (!block) return found;
  found.locks = reinterpret_cast<part_locks*>(block.data() + theirs.locks_offset);
  found.mapped = theirs.number == 0;
  if (found.mapped) {
    found.data = block.data() + theirs.data_offset;
    return found;
  }
  found.owners_desk = clerk.desk_in(*host(), theirs.desk_block);
  found.entrance = gate(block.data() + sizeof(part_locks));
  if (dynamic) found.regions = reinterpret_cast<region_list*>(block.data() + regions_offset(*this));
  return found;
}

const part_description& window_state::part(int rank, const char* operation) const {
  if (rank >= 0 && rank < std::ssize(parts)) return parts[rank];
  throw error(errc::invalid_argument, operation, error::no_peer,
              "there is no rank " + std::to_string(rank) + " in this window, which has " +
                  std::to_string(parts.size()));
}

bool fits(std::ptrdiff_t offset, std::size_t size, const layout* shape, std::size_t limit) {
  if (size == 0) return true;
  if (shape != nullptr) {
    if (shape->size() == 0) return false;
    const layout::run touched = shape->footprint((size - 1) / shape->size() + 1);
    if (__builtin_add_overflow(offset, touched.offset, &offset)) return false;
    size = touched.size;
  }
  return offset >= 0 && size <= limit && static_cast<std::size_t>(offset) <= limit - size;
}

std::optional<mutable_buffer> window_state::locate(std::ptrdiff_t offset, std::size_t size,
                                                   const layout* shape) const {
  if (!fits(offset, size, shape, dynamic ? PTRDIFF_MAX : parts[comm.rank()].size)) return {};
  bool inside = true;
  const auto check = [&](layout::run piece) {
    // A piece may run on through regions that lie end to end.
    auto reached = static_cast<std::uintptr_t>(offset + piece.offset);
    const std::uintptr_t end = reached + piece.size;
    auto region = attached.upper_bound(reached);
    if (region != attached.begin()) --region;
    for (; reached < end && region != attached.end() && region->first <= reached; ++region) {
      reached = std::max(reached, region->first + region->second);
    }
    inside = inside && reached >= end;
  };
  if (dynamic && size != 0) {
    if (shape != nullptr) {
      shape->for_each_run(0, size, check);
    } else {
      check({0, size});
    }
  }
  if (!inside) return {};
  return mutable_buffer{displace(own->data, offset), size, shape};
}

}  // namespace onward::detail

namespace onward {

using detail::window_flavour;

window::window() noexcept = default;
window::window(window&& other) noexcept = default;
window& window::operator=(window&& other) noexcept = default;
window::~window() = default;

detail::window_state& window::state() const {
  if (state_) return *state_;
  throw error(errc::invalid_argument, "window", error::no_peer,
              "it is not open; await open(), allocate() or open_dynamic() first");
}

routine window::open(const communicator& comm, std::span<std::byte> memory, int unit,
                     call_site site) {
  return detail::begin_opening(state_, comm, window_flavour::given, memory.data(), memory.size(),
                               unit, site);
}

routine window::allocate(const communicator& comm, std::size_t size, int unit, call_site site) {
  return detail::begin_opening(state_, comm, window_flavour::allocated, nullptr, size, unit, site);
}

routine window::allocate_shared(const communicator& comm, std::size_t size, int unit,
                                call_site site) {
  return detail::begin_opening(state_, comm, window_flavour::shared, nullptr, size, unit, site);
}

routine window::open_dynamic(const communicator& comm, call_site site) {
  routine opening = open(comm, {}, 1, site);
  state().dynamic = true;
  return opening;
}

routine window::close(call_site site) {
  return detail::named(site, detail::close_window(state().comm, state()));
}

bool window::attach(std::span<std::byte> memory) {
  const detail::engine::guard hold(state().owner());
  if (!state().dynamic) return false;
  const auto start = reinterpret_cast<std::uintptr_t>(memory.data());
  if (memory.empty()) {
    state().attached_empty.insert(start);
    return true;
  }
  auto& attached = state().attached;
  const auto next = attached.lower_bound(start);
  const bool overlaps =
      (next != attached.end() && next->first < start + memory.size()) ||
      (next != attached.begin() && std::prev(next)->first + std::prev(next)->second > start);
  if (overlaps) return false;
  attached.emplace(start, memory.size());
  detail::publish_regions(state(), [&](detail::region_list& all) {
    all.add({start, memory.size()});
  });
  return true;
}

bool window::detach(const void* start) {
  const detail::engine::guard hold(state().owner());
  const auto address = reinterpret_cast<std::uintptr_t>(start);
  if (!state().attached_empty.extract(address).empty()) return true;
  detail::publish_regions(state(), [&](detail::region_list& all) { all.remove(address); });
  return state().attached.erase(address) != 0;
}

std::size_t window::size(int rank) const { return state().part(rank, "size").size; }

int window::unit(int rank) const { return state().part(rank, "unit").unit; }

void window::set_name(std::string_view name) { state().comm.set_name(name); }

std::byte* window::address(int rank) const {
  state().part(rank, "address");
  const detail::engine::guard hold(state().owner());
  return state().target(rank).data;
}

bool window::holds(const remote_buffer& range) const {
  const std::size_t limit = state().part(range.rank, "access").size;
  return detail::fits(range.offset, range.size, range.shape, state().dynamic ? PTRDIFF_MAX : limit);
}

}  // namespace onward
