#include <algorithm>

#include "collectives/algorithms.hpp"
#include "collectives/board_rounds.hpp"
#include "collectives/checks.hpp"

namespace onward {
namespace detail {
namespace {

constexpr std::size_t pipeline_piece = std::size_t{256} * 1024;

class broadcast_plan {
 public:
  // Several pieces let the readers start while the root is still writing.
  broadcast_plan(const mutable_buffer& data, int root) noexcept
      : data_(data),
        pieces_{data.size, std::clamp(data.size / 4, std::size_t{8192}, board::max_payload)},
        root_(root) {}

  [[nodiscard]] int writer() const noexcept { return root_; }
  static int reader() noexcept { return everyone; }
  [[nodiscard]] std::size_t rounds() const noexcept { return pieces_.count(); }
  [[nodiscard]] std::size_t payload_size(std::size_t round) const noexcept {
    return pieces_.length(round);
  }
  void write(std::size_t round, std::byte* payload) const noexcept {
    pack(data_, pieces_.offset(round), payload, pieces_.length(round));
  }
  void read(std::size_t round, const board& shared) const noexcept {
    unpack(data_, pieces_.offset(round), shared.payload_of(root_), pieces_.length(round));
  }

 private:
  mutable_buffer data_;
  pieces pieces_;
  int root_;
};

collective_terms broadcast_terms(const mutable_buffer& data, int root) noexcept {
  return {collective_kind::broadcast, root, data.size, true};
}

routine broadcast_body(communicator comm, mutable_buffer data, int root) {
  routine& self = co_await this_routine{};
  collective call(comm, self, broadcast_terms(data, root));
  if (!call.ready()) co_await call.prepare();
  if (call.shared() != nullptr) {
    broadcast_plan plan(data, root);
    co_await run_on_board(comm, call, plan);
  } else {
    co_await broadcast_by_messages(comm, call, data, root);
  }
}

}  // namespace

routine broadcast_down(const communicator& /*comm*/, const collective& call, const tree_links& tree,
                       mutable_buffer data, std::size_t piece) {
  const pieces parts{data.size, piece};
  std::vector<outgoing_block> outgoing;
  // Each step takes in one piece, and passes on the one before.
  for (std::size_t step = 0; step <= parts.count(); ++step) {
    const bool last = step == parts.count();
    const mutable_buffer next =
        last ? mutable_buffer{} : slice(data, parts.offset(step), parts.length(step));
    const incoming_block incoming{next, tree.parent};
    const bool receives = !last && tree.parent != nobody;
    if (!outgoing.empty()) {
      co_await call.transfer(outgoing, std::span(&incoming, receives ? 1 : 0));
    } else if (receives) {
      co_await call.receive(next, tree.parent);
    }
    if (last) break;
    outgoing.clear();
    for (const int child : tree.children) outgoing.push_back({next, child});
  }
}

routine broadcast_by_messages(const communicator& comm, const collective& call, mutable_buffer data,
                              int root) {
  if (comm.size() <= 2 || data.size <= pipeline_piece) {
    const tree_links tree = call.hosts()->tree(root, tree_shape::binomial);
    co_await broadcast_down(comm, call, tree, data);
    co_return;
  }
  const tree_links tree = call.hosts()->tree(root, tree_shape::binary);
  packed_output whole(data);
  if (comm.rank() == root) copy_unless_in_place(data, whole.bytes());
  co_await broadcast_down(comm, call, tree, whole.bytes(), pipeline_piece);
  if (comm.rank() != root) whole.flush();
}

}  // namespace detail

routine broadcast(const communicator& comm, mutable_buffer data, int root, call_site site) {
  check_rank(detail::collective_kind::broadcast, comm, root, "root");
  return detail::named(site, detail::broadcast_body(comm, data, root));
}

void blocking::broadcast(const communicator& comm, const mutable_buffer& data, int root,
                         call_site site) {
  if (root < 0 || root >= comm.size() ||
      !try_blocking_on_board(comm, detail::broadcast_terms(data, root), site,
                             detail::broadcast_plan(data, root))) {
    detail::wait_or_throw(onward::broadcast(comm, data, root, site));
  }
}

}  // namespace onward
