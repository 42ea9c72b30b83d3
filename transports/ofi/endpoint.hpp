#pragma once

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include <onward/detail/list.hpp>

#include "memory/registration_cache.hpp"
#include "ofi/selection.hpp"
#include "transport/remote_memory.hpp"

namespace onward::detail::ofi {

struct packet;

/// Whoever has posted a packet, and is told when the provider gives it back.
class packet_owner {
 public:
  virtual void on_finished(packet& done) noexcept = 0;

 protected:
  ~packet_owner() = default;
};

/// A registered buffer, and the provider's context for one operation.
struct packet : fi_context2, list_hook {
  std::byte* data = nullptr;
  void* descriptor = nullptr;
  packet_owner* owner = nullptr;
  std::size_t size = 0;      ///< How much is filled.
  int error = 0;             ///< Of the finished operation.
  std::uint32_t frames = 0;  ///< How many it carries.
  bool in_flight = false;
  bool numbered = true;  // It has a place in its link's order.
  bool is_receive = false;
};

/// Registered memory.
struct region final : registration {
  owned<fid_mr> handle;
  void* descriptor = nullptr;
  std::uint64_t key = 0;
  std::uintptr_t origin = 0;  ///< The address that peers call 0.

  [[nodiscard]] remote_key key_for(const void* data) const noexcept {
    return {reinterpret_cast<std::uintptr_t>(data) - origin, key};
  }
};

/// Memory on this side of an operation.
struct local_memory {
  std::span<std::byte> bytes;
  void* descriptor;
};

/// A rank's one reliable-datagram endpoint, with all that it needs. It obeys the provider's modes,
/// so that nothing else has to know them.
class endpoint {
 public:
  /// Throws `unusable`.
  explicit endpoint(offer chosen);

  [[nodiscard]] const offer& kind() const noexcept { return kind_; }
  [[nodiscard]] bool has_atomics() const noexcept { return has_atomics_; }
  [[nodiscard]] std::size_t longest_message() const noexcept {
    return kind_.info->ep_attr->max_msg_size;
  }
  [[nodiscard]] std::size_t receive_depth() const noexcept { return receive_depth_; }

  /// These two throw `unusable`.
  [[nodiscard]] std::string name() const;
  fi_addr_t insert(const std::string& name);

  /// `access` is made of FI_SEND and its like. Null, with errno set, if it is refused.
  std::unique_ptr<region> enrol(std::span<std::byte> memory, std::uint64_t access) noexcept;

  // Each returns 0, -FI_EAGAIN or another error. A packet that is taken ends in finished().

  long receive(packet& into, std::size_t capacity) noexcept;
  /// Finishes once the packet is at the peer, or in the kernel where the offer commits there.
  long send(packet& filled, fi_addr_t to) noexcept;
  /// One piece of a put or a get, from `offset` in the access on. Finishes once it is in place.
  long transfer(packet& context, fi_addr_t to, const remote_access& access, std::size_t offset,
                local_memory local) noexcept;
  /// The old value arrives at the start of the packet.
  long update(packet& context, fi_addr_t to, const remote_access& access) noexcept;

  /// Drives the provider, and adds to finished(). Returns whether it added any.
  bool collect() noexcept;
  /// Collects until the provider has been quiet for a while. One peer's operations cannot be
  /// cancelled, so this is how the last bytes from a dead one land before its memory is given up.
  void drain() noexcept;
  list<packet>& finished() noexcept { return finished_; }
  /// Not empty once the endpoint is of no more use.
  [[nodiscard]] const std::string& failure() const noexcept { return failure_; }

  /// -1 if the provider has none.
  [[nodiscard]] int wait_descriptor() const noexcept { return wait_descriptor_; }
  [[nodiscard]] bool wakes_reliably() const noexcept {
    return wait_descriptor_ >= 0 && kind_.wakes_reliably();
  }
  /// Arms that descriptor. False if there is work to do first.
  bool may_sleep() noexcept;

  /// Ends all operations, so that their memory can go. Regions that are bound to the endpoint must
  /// close before it, and the others after.
  void shut() noexcept { endpoint_.reset(); }
  [[nodiscard]] bool binds_regions() const noexcept { return has_mode(FI_MR_ENDPOINT); }

 private:
  [[nodiscard]] bool has_mode(int bit) const noexcept {
    return (kind_.info->domain_attr->mr_mode & bit) != 0;
  }
  void open_queue();
  template <class Post>
  long transmit(packet& context, Post post) noexcept;
  void finish(void* context, std::size_t size, int error) noexcept;

  offer kind_;
  std::size_t transmit_room_;  // Not every provider keeps its completion queue from overrunning.
  std::size_t receive_depth_;
  std::uint64_t send_level_;
  owned<fid_fabric> fabric_;
  owned<fid_domain> domain_;
  owned<fid_av> addresses_;
  owned<fid_cq> queue_;
  owned<fid_ep> endpoint_;
  int wait_descriptor_ = -1;
  bool has_atomics_ = false;
  list<packet> finished_;
  std::string failure_;
};

}  // namespace onward::detail::ofi
