// A strict fake RDMA adapter, built as a stand-in for libibverbs.so.1, so that the transport runs
// on it unchanged. It allows only what the verbs contract promises and records each breach:
//
// - Queues have exactly the depth asked for, and a send slot is freed only when a completion at or
//   after it is polled.
// - A buffer is read when its work is done, not when it is posted.
// - A write reaches memory only when a send, a read or an atomic follows it.
// - A registration keeps its pages when the address is mapped again.
// - Receiver-not-ready, an overrun, a bad key, a wrong attribute mask, an event that is never
//   acknowledged, and an object that is leaked or destroyed while in use are all breaches.
#pragma once

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace onward::fake {

struct device_spec {
  std::string name = "fake0";
  ibv_transport_type transport = IBV_TRANSPORT_IB;
  bool ethernet = false;
  bool needs_grh = false;
  ibv_port_state state = IBV_PORT_ACTIVE;
  ibv_mtu mtu = IBV_MTU_4096;
  std::uint8_t speed = 32;
  std::vector<ibv_gid_entry> gids = {};  // By default, one made from the LID.
  bool has_ip = false;                   // On Ethernet, whether that default applies.
  std::vector<std::uint16_t> partition_keys = {0xffff};
  std::string sysfs_directory = {};
  int island = 0;  // Media join only devices with the same.
  int max_qp = 131072;
  /// The count against max_qp, which the devices that stand for one adapter share.
  std::shared_ptr<int> live_queue_pairs = {};
  int max_qp_wr = 16384;
  int max_cqe = 65536;
  bool shared_queues = true;
  int max_srq_wr = 32767;
  int responder_depth = 16;  // Of reads and atomics.
  int initiator_depth = 16;
  bool atomics = true;
  std::uint32_t max_inline = 256;  // Asking for more fails creation.
  std::uint32_t max_message = 1U << 30;
  std::size_t lock_limit = SIZE_MAX;  // Like RLIMIT_MEMLOCK.

  // Quirks.
  bool states_max_message = true;
  std::uint16_t lid_shift = 0;  // As after the subnet manager has numbered the ports anew.
  /// Receives posted to a shared queue wait until their completion queue is next found empty.
  bool defers_shared_receives = false;
  bool negates_errors = false;
  bool hides_registered_pages = false;  // From a child, as ibv_fork_init asks.

  /// Whether to refuse the nth call, counted from 1.
  std::function<bool(std::size_t nth)> refuses_registration = {};
  std::function<bool(std::size_t nth)> refuses_post = {};
  std::function<bool(std::size_t nth)> refuses_queue_pair = {};
  /// Whether to refuse to move a reliable queue pair to this state.
  std::function<bool(ibv_qp_state)> refuses_state = {};
  /// Of ibv_create_ah and of the move to RTR, counted together.
  std::function<bool(std::size_t nth)> loses_arp = {};
};

/// The limits and quirks of a real adapter: "mlx5", "mlx5_roce", "mlx4" or "cxgb4".
device_spec profile(std::string_view adapter);

/// Of reliable connections only.
struct counts {
  std::size_t work_requests = 0;
  std::size_t doorbells = 0;
  std::size_t receive_posts = 0;  // Calls.
  std::size_t inlined = 0;
  std::size_t bytes_sent = 0;
  std::size_t bytes_written = 0;
  std::size_t bytes_served = 0;  // To the reads of peers.
  std::size_t fetches = 0;       // Reads and atomics.
  std::size_t resolutions = 0;
  std::size_t relaxed_regions = 0;
  std::size_t queue_entries = 0;  // Of completion queues and shared queues.
  std::size_t registrations = 0;  // Calls, refused or not.
  std::size_t queue_pairs = 0;    // Likewise.
  std::size_t regions = 0;
  std::size_t pinned = 0;
  std::size_t most_regions = 0;
  std::size_t most_pinned = 0;

  /// What has left this device's memory by RDMA, whoever began it.
  [[nodiscard]] std::size_t bytes_by_rdma() const { return bytes_written + bytes_served; }
};

struct packet {
  struct {
    ibv_qp_type type;
    ibv_wr_opcode opcode;
    std::uint32_t from_qp;
    std::uint32_t to_qp;
    std::uint32_t first_psn;
    ibv_mtu mtu;
    std::uint32_t key;  // The remote key, or a datagram's queue key.
    std::uint32_t size;
    std::uint64_t address;
    std::uint16_t partition_key;
    std::uint64_t compare_add;
    std::uint64_t swap;
  } head{};
  std::vector<std::byte> data;  // The target of a read or an atomic puts its answer here.
};

class device;

/// What joins devices.
class medium {
 public:
  virtual ~medium() = default;
  /// Returns the status with which the sender's request ends.
  virtual ibv_wc_status carry(device& from, const ibv_ah_attr& to, packet& load) = 0;
  /// Work has been posted.
  virtual void on_doorbell(device& /*rung*/) {}
  /// The device's owner is about to look for completions.
  virtual void on_look(device& /*looking*/) {}
  /// A descriptor, not blocking, that eight bytes written to it make readable.
  virtual int open_bell();
  virtual void on_breach(const std::string& what) = 0;
};

struct queue_pair;
struct completion_queue;
struct completion_channel;
struct region;
struct shared_queue;

class device {
 public:
  device(device_spec wanted, std::uint16_t own_lid, medium& wires);
  ~device();
  device(const device&) = delete;
  device& operator=(const device&) = delete;

  /// Carries out the next request of one queue pair, which `choice` picks. False if there is none.
  bool transmit(std::uint64_t choice);
  /// Likewise completes a request that has been carried out.
  bool complete(std::uint64_t choice);
  ibv_wc_status receive(packet& load);

  void raise(ibv_event_type type, ibv_qp* subject = nullptr);
  /// Puts the datagram queue pair into the error state.
  void break_datagrams();
  /// Call just before the pages of this range leave the address space. The registrations that
  /// cover them go on using those pages, as real ones do.
  void detach_pages(const void* data, std::size_t size);

  [[nodiscard]] const ibv_gid_entry* gid_at(std::uint32_t index) const;

  // For the connection manager.
  ibv_context* opened_context() { return &context_; }
  /// Takes a queue pair from its initial state straight to sending.
  void join(std::uint32_t own, const device& peer, std::uint32_t theirs, bool may_send_first);
  void hang_up(std::uint32_t own);
  /// Records a breach unless `kept`, and returns `kept`.
  bool require(bool kept, const char* duty);

  device_spec spec;
  const std::uint16_t lid;
  counts counted;

 private:
  friend struct verbs_calls;

  struct context : ibv_context {
    fake::device* owner;
  };
  struct handle : ibv_device {
    fake::device* owner;
  };

  /// Where this part of a registration really is, or null after a breach.
  std::byte* resolve(std::uint32_t key, std::uint64_t address, std::size_t size, int access);
  ibv_wc_status place_send(queue_pair& target, const packet& load);
  ibv_wc_status serve(queue_pair& target, packet& load);
  void push(completion_queue& queue, const ibv_wc& done, std::size_t slots);
  void stop(queue_pair& queue);

  medium& medium_;
  handle handle_{};
  context context_{};
  int opened_ = 0;
  int objects_ = 0;
  int unacknowledged_ = 0;
  std::uint32_t next_number_ = 0x100;
  std::deque<ibv_async_event> events_;
  std::map<std::uint32_t, queue_pair*> queue_pairs_;
  std::map<std::uint32_t, region*> regions_;
  std::vector<shared_queue*> shared_queues_;
};

/// Sets what ibv_get_device_list returns. With none, and FAKE_VERBS_DIRECTORY set, each process
/// has one device, and they are joined through files in that directory.
void plug_in(std::vector<device*> devices);
const std::vector<device*>& plugged_in();

/// Sets what ibv_is_fork_initialized returns.
void set_fork_status(ibv_fork_status status);

}  // namespace onward::fake
