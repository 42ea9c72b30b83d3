// Reductions by messages. All of them follow the bracketing, from its leaves upwards. That order
// also sends the most data between near ranks, which tend to share a host.

#include <algorithm>

#include "collectives/algorithms.hpp"
#include "collectives/bracketing.hpp"
#include "collectives/combiner.hpp"
#include "observe/thresholds.hpp"

namespace onward::detail {
namespace {

/// The other rank of this rank's leaf, or nobody.
int twin_of(const bracketing& brackets, int rank) noexcept {
  return brackets.is_pair(brackets.leaf_of(rank)) ? rank ^ 1 : nobody;
}

/// For small data: whole operands climb the tree. To give every rank the result, they climb only
/// within a host; above that, partners exchange operands and both combine them.
routine reduce_whole(const communicator& comm, const collective& call, const_buffer in,
                     mutable_buffer work, const reduction& op, int root) {
  const combiner combine(co_await this_routine{}, op, call);
  const bracketing brackets(comm.size());
  const int rank = comm.rank();
  const int leaf = brackets.leaf_of(rank);
  const int climb_to = root == no_root ? call.hosts()->leaves_within_host() : brackets.leaves();
  scratch theirs(in.size);
  const_buffer mine = in;
  tree_links links;

  // Width 0 joins the two ranks of a leaf.
  for (int width = 0; width < brackets.leaves(); width = std::max(1, 2 * width)) {
    const int joined = std::max(1, 2 * width);
    const int held = std::min(width, climb_to);  // How many leaves the partner stands for.
    const int partner =
        width == 0 ? twin_of(brackets, rank) : brackets.holder((leaf ^ width) & -held, held, root);
    if (partner == nobody) continue;
    if (width >= climb_to) {
      co_await call.exchange(mine, partner, theirs.all(), partner);
    } else if (brackets.holder(leaf & -joined, joined, root) == rank) {
      co_await call.receive(theirs.all(), partner);
      if (root == no_root) links.children.insert(links.children.begin(), partner);
    } else {
      co_await call.send(mine, partner);
      links.parent = partner;
      break;
    }
    combine.ordered(rank < partner, mine.data, theirs.data(), work.data, in.size);
    mine = work;
  }
  if (root == no_root && (links.parent != nobody || !links.children.empty())) {
    co_await broadcast_down(comm, call, links, work);
  }
}

/// Cuts an operand into one share for each leaf, at given offsets or as evenly as can be.
class shares {
 public:
  shares(std::size_t size, std::size_t element, int leaves) noexcept
      : element_(element), each_(size / element / leaves), longer_(size / element % leaves) {}
  explicit shares(std::span<const std::size_t> offsets) noexcept : offsets_(offsets) {}

  template <class Buffer>
  [[nodiscard]] Buffer of(const Buffer& whole, int first, int count) const noexcept {
    return slice(whole, offset(first), offset(first + count) - offset(first));
  }

 private:
  [[nodiscard]] std::size_t offset(std::size_t share) const noexcept {
    return offsets_.empty() ? (share * each_ + std::min(share, longer_)) * element_
                            : offsets_[share];
  }

  std::span<const std::size_t> offsets_;
  std::size_t element_ = 0;
  std::size_t each_ = 0;
  std::size_t longer_ = 0;
};

/// The share that a leaf is left with by halving: its number with the bits reversed.
int share_of(int leaf, int leaves) noexcept {
  int share = 0;
  for (int bit = 1; bit < leaves; bit *= 2) share = 2 * share + ((leaf & bit) != 0 ? 1 : 0);
  return share;
}

/// For large data: partners swap halves of what they hold, until the holder of each leaf has the
/// result for that leaf's share, in its place in `work`.
routine reduce_by_halving(const communicator& comm, const collective& call, const_buffer in,
                          mutable_buffer work, const shares& cut, const reduction& op, int root) {
  const combiner combine(co_await this_routine{}, op, call);
  const bracketing brackets(comm.size());
  const int rank = comm.rank();
  const int leaf = brackets.leaf_of(rank);
  const_buffer mine = in;

  int first = 0;
  int count = brackets.leaves();
  for (int width = 0; width < brackets.leaves(); width = std::max(1, 2 * width)) {
    const int partner =
        width == 0 ? twin_of(brackets, rank) : brackets.holder(leaf ^ width, 1, root);
    if (partner == nobody) continue;
    if (width == 0 && brackets.holder(leaf, 1, root) != rank) {
      co_await call.send(in, partner);
      break;
    }
    const_buffer given;
    if (width != 0) {
      count /= 2;
      given = cut.of(mine, rank < partner ? first + count : first, count);
      if (rank > partner) first += count;
    }
    // While this rank's operand is still elsewhere, the partner's can land where the result goes.
    const mutable_buffer kept = cut.of(work, first, count);
    const bool occupied = same_memory(mine, work);
    scratch spare(occupied ? kept.size : 0);
    const mutable_buffer theirs = occupied ? spare.all() : kept;
    co_await call.exchange(given, width == 0 ? nobody : partner, theirs, partner);
    combine.ordered(rank < partner, cut.of(mine, first, count).data, theirs.data, kept.data,
                    kept.size);
    mine = work;
  }
}

/// The reverse of halving: brings the shares to the root, or to every rank.
routine collect_shares(const communicator& comm, const collective& call, mutable_buffer work,
                       const shares& cut, int root) {
  const bracketing brackets(comm.size());
  const int rank = comm.rank();
  const int leaf = brackets.leaf_of(rank);
  const int twin = twin_of(brackets, rank);
  if (brackets.holder(leaf, 1, root) != rank) {
    if (root == no_root) co_await call.receive(work, twin);
    co_return;
  }

  int first = share_of(leaf, brackets.leaves());
  for (int width = brackets.leaves() / 2, count = 1; width != 0; width /= 2, count *= 2) {
    const int partner = brackets.holder(leaf ^ width, 1, root);
    const mutable_buffer mine = cut.of(work, first, count);
    if (root != no_root && ((leaf ^ brackets.leaf_of(root)) & width) != 0) {
      co_await call.send(mine, partner);
      co_return;
    }
    co_await call.exchange(mine, root == no_root ? partner : nobody,
                           cut.of(work, first ^ count, count), partner);
    first &= ~count;
  }
  if (root == no_root && twin != nobody) co_await call.send(work, twin);
}

}  // namespace

routine reduce_by_messages(const communicator& comm, const collective& call, const_buffer in,
                           mutable_buffer out, const reduction& op, int root) {
  const combiner stay_on_thread(co_await this_routine{}, op, call);
  if (comm.size() == 1) {
    copy_unless_in_place(in, out);
    co_return;
  }
  const bool gets_result = root == no_root || root == comm.rank();
  scratch spare(gets_result ? 0 : in.size);
  const mutable_buffer work = gets_result ? out : spare.all();
  if (in.size < threshold::reduce_by_halving) {
    co_await reduce_whole(comm, call, in, work, op, root);
    co_return;
  }
  tally(counter::reductions_by_halving);
  const shares cut(in.size, op.element_size(), bracketing(comm.size()).leaves());
  co_await reduce_by_halving(comm, call, in, work, cut, op, root);
  co_await collect_shares(comm, call, work, cut, root);
}

routine reduce_scatter_by_messages(const communicator& comm, const collective& call,
                                   const_buffer all, std::vector<std::size_t> offsets,
                                   mutable_buffer mine, const reduction& op) {
  const combiner stay_on_thread(co_await this_routine{}, op, call);
  const bracketing brackets(comm.size());
  const int leaves = brackets.leaves();

  // Put the blocks of each leaf's ranks in the share that halving leaves it with. With two leaves,
  // they are there already.
  const bool in_order = leaves == 2 && all.shape == nullptr;
  scratch work(all.size);
  std::vector<std::size_t> share_offsets(leaves + 1);
  for (int share = 0; share < leaves; ++share) {
    const int leaf = share_of(share, leaves);
    const std::size_t from = offsets[brackets.first_rank(leaf)];
    const std::size_t length = offsets[brackets.first_rank(leaf + 1)] - from;
    if (!in_order) pack(all, from, work.data() + share_offsets[share], length);
    share_offsets[share + 1] = share_offsets[share] + length;
  }
  const shares cut(share_offsets);
  const const_buffer operand = in_order ? all : work.all();
  co_await reduce_by_halving(comm, call, operand, work.all(), cut, op, no_root);

  const int rank = comm.rank();
  const int twin = twin_of(brackets, rank);
  if (twin != nobody && twin < rank) {
    co_await call.receive(mine, twin);
    co_return;
  }
  const mutable_buffer result = cut.of(work.all(), share_of(brackets.leaf_of(rank), leaves), 1);
  if (twin != nobody) co_await call.send(slice(result, mine.size, result.size - mine.size), twin);
  copy_unless_in_place(slice(result, 0, mine.size), mine);
}

}  // namespace onward::detail
