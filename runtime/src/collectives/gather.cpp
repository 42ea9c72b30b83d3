// gather, scatter and allgather.

#include <algorithm>

#include <onward/detail/uneven.hpp>

#include "collectives/algorithms.hpp"
#include "collectives/between_groups.hpp"
#include "collectives/checks.hpp"
#include "collectives/pairwise.hpp"
#include "collectives/plans.hpp"
#include "collectives/run.hpp"
#include "collectives/two_levels.hpp"
#include "observe/thresholds.hpp"

namespace onward {
namespace detail {
namespace {

/// A tree spares the root from talking to every rank, but copies each block at every level.
bool worth_a_tree(const collective& call) noexcept {
  const bool equal = call.kind == collective_kind::gather || call.kind == collective_kind::scatter;
  return equal && call.comm().size() > threshold::gather_tree_ranks &&
         call.size <= threshold::gather_tree_block;
}

/// A binomial tree over the ranks, renumbered from the root, so that the blocks of a subtree are
/// consecutive and begin with its own top's.
class block_tree {
 public:
  block_tree(const communicator& comm, int root, std::size_t block)
      : size_(comm.size()), root_(root), rank_(comm.rank()), block_(block), held_(bytes_of(rank_)) {
    link_tree(links_, tree_shape::binomial, size_, root, rank_, [](int rank) { return rank; });
    tally(counter::tree_gathers);
  }

  [[nodiscard]] const tree_links& links() const noexcept { return links_; }
  mutable_buffer block_of(int rank) noexcept { return held_.part(offset_of(rank), block_); }
  mutable_buffer subtree_of(int rank) noexcept {
    return held_.part(offset_of(rank), bytes_of(rank));
  }

 private:
  [[nodiscard]] int node_of(int rank) const noexcept { return (rank - root_ + size_) % size_; }
  [[nodiscard]] std::size_t offset_of(int rank) const noexcept {
    return (node_of(rank) - node_of(rank_)) * block_;
  }
  [[nodiscard]] std::size_t bytes_of(int rank) const noexcept {
    const int node = node_of(rank);
    return (node == 0 ? size_ : std::min(node & -node, size_ - node)) * block_;
  }

  int size_;
  int root_;
  int rank_;
  std::size_t block_;
  scratch held_;
  tree_links links_;
};

routine gather_up_tree(const communicator& comm, const collective& call, const_buffer mine,
                       const blocks<mutable_buffer>& all) {
  const int rank = comm.rank();
  block_tree tree(comm, call.root, mine.size);
  copy_unless_in_place(mine, tree.block_of(rank));
  std::vector<incoming_block> incoming;
  for (const int child : tree.links().children) incoming.push_back({tree.subtree_of(child), child});
  co_await call.transfer({}, incoming);
  if (rank != call.root) co_await call.send(tree.subtree_of(rank), tree.links().parent);
  for (int other = 0; rank == call.root && other < comm.size(); ++other) {
    copy_unless_in_place(other == rank ? mine : tree.block_of(other), all[other]);
  }
}

routine scatter_down_tree(const communicator& comm, const collective& call,
                          const blocks<const_buffer>& all, mutable_buffer mine) {
  const int rank = comm.rank();
  block_tree tree(comm, call.root, mine.size);
  for (int other = 0; rank == call.root && other < comm.size(); ++other) {
    copy_unless_in_place(all[other], tree.block_of(other));
  }
  if (rank != call.root) co_await call.receive(tree.subtree_of(rank), tree.links().parent);
  std::vector<outgoing_block> outgoing;
  for (const int child : tree.links().children) outgoing.push_back({tree.subtree_of(child), child});
  co_await call.transfer(outgoing, {});
  copy_unless_in_place(rank == call.root ? all[rank] : tree.block_of(rank), mine);
}

struct scatter_call : pairwise_call {
  routine by_messages(const communicator& comm, const collective& call) const {
    return worth_a_tree(call) ? scatter_down_tree(comm, call, in, out.whole())
                              : pairwise_call::by_messages(comm, call);
  }
};

/// An allgather is a gather with no root.
struct gather_call {
  template <class Use>
  auto on_board(const communicator& /*comm*/, Use use) const {
    return use(gather_plan(own.whole(), all, longest, terms.root));
  }
  routine in_two_levels(const communicator& comm, const collective& call) const {
    if (!call.hosts()->in_blocks()) return by_messages(comm, call);
    return two_levels::allgather(comm, call, own.whole(), all);
  }
  routine by_messages(const communicator& comm, const collective& call) const {
    if (worth_a_tree(call)) return gather_up_tree(comm, call, own.whole(), all);
    if (terms.root != no_root)
      return exchange_by_messages(comm, call, {no_root, terms.root, own, all});
    copy_unless_in_place(own.whole(), all[comm.rank()]);
    return allgather_by_messages(comm, call, all);
  }

  collective_terms terms;
  blocks<const_buffer> own;
  blocks<mutable_buffer> all;
  std::size_t longest;  // Of the blocks.
};

}  // namespace

routine allgather_by_messages(const communicator& comm, const collective& call,
                              const blocks<mutable_buffer>& all, std::span<const int> among) {
  const int size = among.empty() ? comm.size() : static_cast<int>(among.size());
  const int own = among.empty()
                      ? comm.rank()
                      : static_cast<int>(std::ranges::find(among, comm.rank()) - among.begin());
  const auto ahead = [=](int steps) { return (own + steps + size) % size; };
  const auto peer = [=](int steps) { return among.empty() ? ahead(steps) : among[ahead(steps)]; };
  const std::size_t total = all.total_size();

  // A ring needs no copy, and crosses to each host once if neighbours share hosts.
  if (size <= 3 || total / size >= threshold::allgather_ring) {
    tally(counter::ring_allgathers);
    for (int step = 0; step < size - 1; ++step) {
      co_await call.exchange(all[ahead(-step)], peer(1), all[ahead(-step - 1)], peer(-1));
    }
    co_return;
  }

  // Bruck's algorithm: a rank holds the blocks from its own onwards, twice as many at each step.
  const auto bytes_of = [&](int first, int count) {
    std::size_t sum = 0;
    for (int i = first; i < first + count; ++i) sum += all.size_of(ahead(i));
    return sum;
  };
  scratch held(total);
  std::size_t filled = bytes_of(0, 1);
  copy_unless_in_place(all[own], held.part(0, filled));
  for (int distance = 1; distance < size; distance *= 2) {
    const int count = std::min(distance, size - distance);
    const mutable_buffer fresh = held.part(filled, bytes_of(distance, count));
    co_await call.exchange(held.part(0, bytes_of(0, count)), peer(-distance), fresh,
                           peer(distance));
    filled += fresh.size;
  }
  std::size_t offset = bytes_of(0, 1);
  for (int i = 1; i < size; ++i) {
    const mutable_buffer block = all[ahead(i)];
    copy_unless_in_place(held.part(offset, block.size), block);
    offset += block.size;
  }
}

namespace {

// These check the blocks against this rank's own, where this rank uses them.

template <class Buffer>
blocks<Buffer> checked_blocks(collective_kind kind, const communicator& comm, bool used, Buffer all,
                              std::size_t mine) {
  if (!used) return {{}, 1};
  check_equal_blocks(kind, comm.size(), all);
  check_same_size(kind, mine, all.size / comm.size());
  return {all, comm.size()};
}

template <class Buffer>
blocks<Buffer> checked_blocks(collective_kind kind, const communicator& comm, bool used,
                              pooled_list<Buffer>&& all, std::size_t mine) {
  if (!used) return {{}, 1};
  check_block_count(kind, comm.size(), all.size());
  check_same_size(kind, mine, all[comm.rank()].size);
  return blocks<Buffer>(std::move(all));
}

template <class All>
auto root_blocks(collective_kind kind, int root, const communicator& comm, All&& all,
                 std::size_t mine) {
  check_rank(kind, comm, root, "root");
  return checked_blocks(kind, comm, comm.rank() == root, std::forward<All>(all), mine);
}

gather_call checked_allgather(const communicator& comm, const const_buffer& mine,
                              const mutable_buffer& all) {
  const collective_terms terms{collective_kind::allgather, no_root, mine.size, true,
                               mine.size < threshold::allgather_ring};
  return {terms, {mine, 1}, checked_blocks(terms.kind, comm, true, all, mine.size), mine.size};
}

/// `size` is what the ranks must agree on.
template <class All>
routine start_scatter(collective_kind kind, std::size_t size, const communicator& comm, All&& all,
                      const mutable_buffer& mine, int root, call_site site) {
  if (comm.is_inter()) return between_groups::scatter(comm, all, mine, root, site);
  return routine_for(comm, site, [&] {
    return scatter_call{{{kind, root, size, true},
                         root,
                         no_root,
                         root_blocks(kind, root, comm, std::forward<All>(all), mine.size),
                         {mine, 1}}};
  });
}

}  // namespace

routine gather(const communicator& comm, const_buffer mine, pooled_list<mutable_buffer>&& all,
               int root, call_site site) {
  if (comm.is_inter()) return between_groups::gather(comm, mine, all, root, site);
  constexpr auto kind = collective_kind::gather_uneven;
  return routine_for(comm, site, [&] {
    return pairwise_call{{kind, root, 0, true},
                         no_root,
                         root,
                         {mine, 1},
                         root_blocks(kind, root, comm, std::move(all), mine.size)};
  });
}

routine scatter(const communicator& comm, pooled_list<const_buffer>&& all, mutable_buffer mine,
                int root, call_site site) {
  return start_scatter(collective_kind::scatter_uneven, 0, comm, std::move(all), mine, root, site);
}

routine allgather(const communicator& comm, const_buffer mine, pooled_list<mutable_buffer>&& all,
                  call_site site) {
  if (comm.is_inter()) return between_groups::allgather(comm, mine, all, site);
  constexpr collective_kind kind = collective_kind::allgather_uneven;
  auto parts = checked_blocks(kind, comm, true, std::move(all), mine.size);
  collective_terms terms{kind, no_root, parts.total_size(), true};
  std::size_t longest = 0;
  for (int rank = 0; rank < comm.size(); ++rank) {
    terms.add_block_size(parts.size_of(rank));
    longest = std::max(longest, parts.size_of(rank));
  }
  return routine_for(comm, site, [&] {
    return gather_call{terms, {mine, 1}, std::move(parts), longest};
  });
}

}  // namespace detail

using detail::collective_kind;

routine gather(const communicator& comm, const_buffer mine, mutable_buffer all, int root,
               call_site site) {
  if (comm.is_inter()) return detail::between_groups::gather(comm, mine, all, root, site);
  constexpr auto kind = collective_kind::gather;
  return detail::routine_for(comm, site, [&] {
    return detail::gather_call{{kind, root, mine.size, true},
                               {mine, 1},
                               detail::root_blocks(kind, root, comm, all, mine.size),
                               mine.size};
  });
}

routine gather(const communicator& comm, const_buffer mine, std::vector<mutable_buffer> all,
               int root, call_site site) {
  return detail::gather(comm, mine, detail::in_pool(std::move(all)), root, site);
}

routine scatter(const communicator& comm, const_buffer all, mutable_buffer mine, int root,
                call_site site) {
  return detail::start_scatter(collective_kind::scatter, mine.size, comm, all, mine, root, site);
}

routine scatter(const communicator& comm, std::vector<const_buffer> all, mutable_buffer mine,
                int root, call_site site) {
  return detail::scatter(comm, detail::in_pool(std::move(all)), mine, root, site);
}

routine allgather(const communicator& comm, const_buffer mine, mutable_buffer all, call_site site) {
  if (comm.is_inter()) return detail::between_groups::allgather(comm, mine, all, site);
  return detail::routine_for(comm, site,
                             [&] { return detail::checked_allgather(comm, mine, all); });
}

void blocking::allgather(const communicator& comm, const const_buffer& mine,
                         const mutable_buffer& all, call_site site) {
  if (comm.is_inter()) [[unlikely]] {
    return detail::wait_or_throw(onward::allgather(comm, mine, all), site);
  }
  detail::run_blocking(comm, detail::checked_allgather(comm, mine, all), site);
}

routine allgather(const communicator& comm, const_buffer mine, std::vector<mutable_buffer> all,
                  call_site site) {
  return detail::allgather(comm, mine, detail::in_pool(std::move(all)), site);
}

}  // namespace onward
