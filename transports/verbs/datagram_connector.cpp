// Connects by unreliable datagrams. Whoever receives an offer readies its queue pair, and answers a
// request with an acceptance; whoever receives an acceptance greets the peer on the new connection.
// Both sides may ask at once, and any datagram may be lost or repeated.

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "connector.hpp"

namespace onward::detail::verbs {
namespace {

constexpr std::uint32_t setup_qkey = 0x6f6e7764;
/// A datagram is received behind room for a global route header.
constexpr std::size_t setup_slot_size = sizeof(ibv_grh) + sizeof(offer);

/// 4.096 us << 18 is about a second for each try. Seven retries would mean no end on Soft-RoCE,
/// and seven after receiver-not-ready means no end anywhere; credits rule the latter out.
constexpr std::uint8_t ack_timeout = 18;
constexpr std::uint8_t retries = 6;
constexpr std::uint8_t not_ready_delay = 12;  // 0.64 ms.

class datagram_connector final : public connector {
 public:
  datagram_connector(adapter& device, switchboard& board)
      : device_(device),
        api_(device.api()),
        board_(board),
        depth_(std::min({16 * device.plan().prepaid_peers,
                         static_cast<std::size_t>(device.where().limits.max_qp_wr),
                         static_cast<std::size_t>(device.where().limits.max_cqe / 2)})),
        slots_(api_, device.domain(), 2 * depth_ * setup_slot_size),
        free_slots_(depth_),
        completions_(device.create_completion_queue(2 * depth_)) {
    std::iota(free_slots_.begin(), free_slots_.end(), depth_);  // The receive slots come first.

    ibv_qp_init_attr request{};
    request.qp_type = IBV_QPT_UD;
    request.send_cq = request.recv_cq = completions_.get();
    request.cap.max_send_wr = request.cap.max_recv_wr = static_cast<std::uint32_t>(depth_);
    request.cap.max_send_sge = request.cap.max_recv_sge = 1;
    request.sq_sig_all = 1;
    queue_ = own(api_.create_qp(device.domain(), &request), api_.destroy_qp, "ibv_create_qp");

    ibv_qp_attr state{};
    state.port_num = device.where().number;
    state.pkey_index = device.where().partition.index;
    state.qkey = setup_qkey;
    move(queue_.get(), IBV_QPS_INIT, state, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
    for (std::size_t slot = 0; slot < depth_; ++slot) check(post_receive(slot), "ibv_post_recv");
    move(queue_.get(), IBV_QPS_RTR, state, 0);
    move(queue_.get(), IBV_QPS_RTS, state, IBV_QP_SQ_PSN);
  }

  void advertise(address& local) const override { local.port.setup_qp = queue_->qp_num; }

  void request(connection& to) override {
    try {
      prepare(to);
      if (!to.to_self()) return send(to, offer::step::request);
      make_ready(to, to.make_offer(offer::step::acceptance));
      to.greet();
    } catch (const unusable& failure) {
      if (to.to_self()) throw;
      to.set_back(failure.what());
    }
  }

  bool poll() noexcept override {
    std::array<ibv_wc, 8> done;
    const int count = ibv_poll_cq(completions_.get(), done.size(), done.data());
    for (int i = 0; i < count; ++i) on_completion(done[i]);
    if (count > 0) post_waiting();
    return count > 0;
  }

  void arm() noexcept override { ibv_req_notify_cq(completions_.get(), 0); }

 private:
  struct outgoing {
    connection* to;
    offer::step kind;

    bool operator==(const outgoing&) const = default;
  };

  void move(ibv_qp* queue, ibv_qp_state to, ibv_qp_attr& state, int mask) const {
    state.qp_state = to;
    check(api_.modify_qp(queue, &state, IBV_QP_STATE | mask), "ibv_modify_qp");
  }

  [[nodiscard]] ibv_ah_attr address_vector(const connection& to) const noexcept {
    const port& local = device_.where();
    ibv_ah_attr vector{};
    vector.port_num = local.number;
    vector.dlid = to.remote().port.lid;
    vector.sl = device_.settings().service_level;
    if (local.kind == fabric::roce || (local.attributes.flags & IBV_QPF_GRH_REQUIRED) != 0 ||
        to.remote().port.needs_grh != 0) {
      vector.is_global = 1;
      std::ranges::copy(to.route().to.raw, vector.grh.dgid.raw);
      vector.grh.sgid_index = static_cast<std::uint8_t>(to.route().from.index);
      vector.grh.hop_limit = 64;
      if (to.route().from.type == gid_type::roce_v2) {
        vector.grh.traffic_class = device_.settings().traffic_class;
      }
    }
    return vector;
  }

  /// Makes the address handle first, so that any later failure can be told to the peer. On RoCE
  /// this and the move to RTR wait for an answer to ARP, which may be lost.
  void prepare(connection& to) {
    if (!handles_.contains(to.peer())) {
      ibv_ah_attr vector = address_vector(to);
      ibv_ah* handle = api_.create_ah(device_.domain(), &vector);
      if (handle == nullptr) {
        throw unusable(call_failure("ibv_create_ah", errno) +
                       "; set ONWARD_VERBS_DEVICE and ONWARD_VERBS_GID to a path that routes");
      }
      handles_.emplace(to.peer(), owned<ibv_ah>(handle, {api_.destroy_ah}));
    }
    if (to.state() != connection::phase::connecting) return;
    // A retry goes on from the state that was reached: the peer may know the queue pair's number.
    if (to.queue_pair() == nullptr) to.create_queue_pair();
    if (to.queue_pair()->state != IBV_QPS_RESET) return;
    ibv_qp_attr state{};
    state.port_num = device_.where().number;
    state.pkey_index = device_.where().partition.index;
    state.qp_access_flags = device_.where().remote_access();
    move(to.queue_pair(), IBV_QPS_INIT, state,
         IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
    to.post_own_receives();
  }

  void make_ready(connection& to, const offer& theirs) {
    ibv_qp_attr state{};
    state.ah_attr = address_vector(to);
    state.path_mtu = to.mtu();
    state.dest_qp_num = theirs.queue_pair;
    // Different for each job, so that packets meant for an earlier one are out of sequence.
    std::memcpy(&state.sq_psn, theirs.secret.data(), sizeof state.sq_psn);
    state.rq_psn = state.sq_psn &= 0xffffff;
    state.min_rnr_timer = not_ready_delay;
    state.timeout = ack_timeout;
    state.retry_cnt = state.rnr_retry = retries;
    state.max_rd_atomic = state.max_dest_rd_atomic = to.read_depth();
    if (to.queue_pair()->state != IBV_QPS_RTR) {
      move(to.queue_pair(), IBV_QPS_RTR, state,
           IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
               IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
    }
    move(to.queue_pair(), IBV_QPS_RTS, state,
         IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
             IBV_QP_MAX_QP_RD_ATOMIC);
    to.accept(theirs);
  }

  void on_completion(const ibv_wc& done) noexcept {
    if (done.status != IBV_WC_SUCCESS) {
      // The queue pair has left the ready state, and would flush whatever else was posted.
      return board_.stop_connecting(std::string("a datagram ended with \"") +
                                    api_.wc_status_str(done.status) + '"');
    }
    if (done.wr_id >= depth_) {
      free_slots_.push_back(done.wr_id);
      return;
    }
    offer theirs;
    std::memcpy(&theirs, slot_at(done.wr_id) + sizeof(ibv_grh), sizeof theirs);
    post_receive(done.wr_id);  // With fewer slots, more requests are repeated; none is lost.
    if (done.byte_len != setup_slot_size) return;
    if (connection* from = board_.admit(theirs)) on_offer(*from, theirs);
  }

  void on_offer(connection& from, const offer& theirs) noexcept {
    if (theirs.kind == offer::step::refusal) {
      if (from.state() < connection::phase::open) from.fail(refused_by_peer);
      return;
    }
    try {
      prepare(from);
      if (from.state() == connection::phase::connecting) make_ready(from, theirs);
    } catch (const unusable& failure) {
      from.set_back(failure.what());
    }
    if (from.state() == connection::phase::connecting) return;  // The offer will come again.
    if (from.state() >= connection::phase::broken) {
      if (handles_.contains(from.peer())) send(from, offer::step::refusal);
    } else if (theirs.kind == offer::step::request) {
      send(from, offer::step::acceptance);
    } else {
      from.greet();
    }
  }

  void send(connection& to, offer::step kind) {
    const outgoing next{&to, kind};
    if (std::ranges::find(waiting_, next) == waiting_.end()) waiting_.push_back(next);
    post_waiting();
  }

  void post_waiting() noexcept {
    for (; !waiting_.empty() && !free_slots_.empty(); waiting_.pop_front()) {
      connection& to = *waiting_.front().to;
      const std::size_t slot = free_slots_.back();
      const offer ours = to.make_offer(waiting_.front().kind);
      std::memcpy(slot_at(slot), &ours, sizeof ours);
      ibv_sge segment{reinterpret_cast<std::uintptr_t>(slot_at(slot)), sizeof ours, slots_.key()};
      ibv_send_wr request{};
      request.wr_id = slot;
      request.sg_list = &segment;
      request.num_sge = 1;
      request.opcode = IBV_WR_SEND;
      request.wr.ud = {handles_[to.peer()].get(), to.remote().port.setup_qp, setup_qkey};
      ibv_send_wr* bad = nullptr;
      if (const int result = ibv_post_send(queue_.get(), &request, &bad); result != 0) {
        to.fail(call_failure("ibv_post_send", error_number(result)));
      } else {
        free_slots_.pop_back();
      }
    }
  }

  int post_receive(std::size_t slot) noexcept {
    ibv_sge segment{reinterpret_cast<std::uintptr_t>(slot_at(slot)), setup_slot_size, slots_.key()};
    ibv_recv_wr request{slot, nullptr, &segment, 1};
    ibv_recv_wr* bad = nullptr;
    return ibv_post_recv(queue_.get(), &request, &bad);
  }

  [[nodiscard]] std::byte* slot_at(std::size_t slot) const noexcept {
    return slots_.data() + slot * setup_slot_size;
  }

  adapter& device_;
  const library& api_;
  switchboard& board_;
  std::size_t depth_;
  pinned_memory slots_;
  std::vector<std::size_t> free_slots_;
  std::deque<outgoing> waiting_;
  std::unordered_map<int, owned<ibv_ah>> handles_;
  owned<ibv_cq> completions_;
  owned<ibv_qp> queue_;
};

}  // namespace

std::unique_ptr<connector> make_datagram_connector(adapter& device, switchboard& board) {
  return std::make_unique<datagram_connector>(device, board);
}

}  // namespace onward::detail::verbs
