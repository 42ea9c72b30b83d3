#pragma once

// The route to a window's part through a transport's remote memory.
//
// An adapter's atomics are not atomic against a processor's, so each location belongs to one of the
// two. MPI lets concurrent updates meet only on elements of one type, so the type can decide: in a
// part that is `adapter_owned`, the lock and all aligned 64-bit integers belong to the adapter, and
// everything else to the processor. That binds every rank: the owner, those that map the part, and
// the owner's service when it acts for an origin that has no such path.

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include <onward/window.hpp>

#include "one_sided/requests.hpp"
#include "transport/remote_memory.hpp"

namespace onward::detail {

/// What a rank tells the others of its part's registration.
struct rdma_description {
  remote_key data{};
  remote_key lock{};
  std::array<char, 13> transport{};  // Its name.
  bool registered = false;
  bool adapter_owned = false;
  std::uint8_t misalignment = 0;  // Of the part's first byte, from a word.
};

/// One rank's end of the route. Destroying it revokes the keys.
struct rdma_route {
  remote_memory* memory = nullptr;  // Null if the window does not use any.
  std::string_view transport;
  std::unique_ptr<std::uint64_t> lock_word;
  std::unique_ptr<remote_region> data;
  std::unique_ptr<remote_region> lock;
};

/// Registers this rank's part, if the window has ranks that share no memory, and if it can.
rdma_description open_rdma(window_state& window, std::span<std::byte> part);
/// A collective. A connection needs its target's processor once, so a small window makes them now.
routine connect_rdma(const communicator& comm, window_state& window);

/// A collective, for ranks that have no access under way. It revokes the keys.
routine close_rdma(const communicator& comm, window_state& window);

/// Whether to try the route to this rank's part. The transport may still refuse.
bool has_rdma_to(const window_state& window, int rank) noexcept;
/// An access at the start of a region of that rank's.
remote_access access_to(const window_state& window, int rank, const remote_key& key,
                        remote_access::verb what) noexcept;
/// Whether the access has ended. It ends one to a rank that has failed.
bool has_ended(window_state& window, const remote_access& access) noexcept;
/// Returns whether the access, which has ended, was refused. Throws if it has failed.
bool was_refused(const window_state& window, int rank, const remote_access& access);

// Each of these sets `refused` if it has done nothing, and the request has to go as a message.

/// Starts them all, and is done when all are.
routine perform_by_rdma(const communicator& comm, window_state& window, int rank,
                        std::span<remote_access> accesses, bool& refused);
/// A put or a get.
routine transfer_by_rdma(const communicator& comm, window_state& window, int rank,
                         const request_head& head, const layout* shape, mutable_buffer local,
                         bool& refused);
/// An update for which belongs_to_adapter() holds. `before` may be empty.
routine update_by_rdma(const communicator& comm, window_state& window, int rank,
                       const request_head& head, const layout* shape, const_buffer operand,
                       mutable_buffer before, bool& refused);
routine lock_by_rdma(const communicator& comm, window_state& window, int rank, lock_mode mode,
                     bool& refused);
routine unlock_by_rdma(const communicator& comm, window_state& window, int rank, lock_mode mode,
                       bool& refused);

/// Whether an update is of 64-bit integers, in a part whose adapter owns those.
bool belongs_to_adapter(const rdma_description& part, const request_head& head,
                        const layout* shape);

}  // namespace onward::detail
