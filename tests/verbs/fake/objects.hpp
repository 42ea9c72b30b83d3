// The fake's side of each verbs object.
#pragma once

#include <optional>

#include "device.hpp"

namespace onward::fake {

struct domain : ibv_pd {
  int users = 0;
};

struct region : ibv_mr {
  int access = 0;
  bool relaxed = false;
  std::size_t pinned = 0;
  std::vector<std::byte> old_pages;  // Once the address no longer leads to them.
};

struct completion_channel : ibv_comp_channel {
  std::deque<completion_queue*> events;
};

struct completion_queue : ibv_cq {
  struct entry {
    ibv_wc done;
    std::size_t slots;  // Of its send queue, which polling it frees.
  };
  std::deque<entry> entries;
  int users = 0;
  int unacknowledged = 0;
  bool armed = false;
  bool takes_receives = false;
};

struct posted_receive {
  std::uint64_t id;
  ibv_sge segment;
};

struct receive_queue {
  std::size_t depth = 0;
  std::deque<posted_receive> posted;
};

struct shared_queue : ibv_srq {
  receive_queue receives;
  std::size_t deferred = 0;  // So many of the newest have not reached the adapter.
  int users = 0;
};

struct address_handle : ibv_ah {
  ibv_ah_attr vector{};
};

struct posted_send {
  std::uint64_t id = 0;
  bool signalled = false;
  std::optional<ibv_sge> unread;  // For a read or an atomic, where its answer goes.
  ibv_ah_attr to{};
  packet load;
  ibv_wc_status status = IBV_WC_SUCCESS;
};

inline bool fetches(ibv_wr_opcode opcode) {
  return opcode != IBV_WR_SEND && opcode != IBV_WR_RDMA_WRITE;
}

struct queue_pair : ibv_qp {
  ibv_qp_init_attr created{};
  ibv_qp_attr attributes{};
  receive_queue own_receives;
  std::deque<posted_send> unsent;
  std::deque<posted_send> sent;
  std::vector<packet> unplaced_writes;
  std::size_t slots_taken = 0;
  std::size_t unreported = 0;  // Finished without a completion.
  bool must_hear_first = false;
};

/// The device that FAKE_VERBS_DIRECTORY asks for, or null.
device* device_from_environment();

}  // namespace onward::fake
