// alltoall, and its sparse form between neighbours.

#include <cstring>

#include <onward/detail/uneven.hpp>

#include "collectives/algorithms.hpp"
#include "collectives/between_groups.hpp"
#include "collectives/checks.hpp"
#include "collectives/pairwise.hpp"
#include "collectives/run.hpp"
#include "observe/thresholds.hpp"

namespace onward {
namespace detail {
namespace {

/// In each round a rank writes one piece for every other rank.
class alltoall_plan {
 public:
  static constexpr bool writes_parts = true;

  alltoall_plan(const communicator& comm, const blocks<const_buffer>& in,
                const blocks<mutable_buffer>& out) noexcept
      : in_(in),
        out_(out),
        pieces_{in.size_of(0), board::max_part(comm.size())},
        others_(comm.size() - 1) {}

  /// Each round makes all ranks meet, so among more than two, messages beat a second round.
  static bool suits(int ranks, std::size_t block) noexcept {
    return ranks == 2 || (ranks > 2 && block <= board::max_part(ranks));
  }

  static int writer() noexcept { return everyone; }
  static int reader() noexcept { return everyone; }
  [[nodiscard]] std::size_t rounds() const noexcept { return pieces_.count(); }
  [[nodiscard]] std::size_t payload_size(std::size_t round) const noexcept {
    return pieces_.length(round) * others_;
  }
  void write(std::size_t round, const board& shared) const noexcept {
    const std::size_t length = pieces_.length(round);
    for (int to = 0; to < shared.size(); ++to) {
      if (to == shared.rank()) continue;
      pack(in_[to], pieces_.offset(round), shared.part_of(shared.rank(), to, length), length);
    }
  }
  void read(std::size_t round, const board& shared) const noexcept {
    const std::size_t length = pieces_.length(round);
    for (int from = 0; from < shared.size(); ++from) {
      if (from == shared.rank()) continue;
      unpack(out_[from], pieces_.offset(round), shared.part_of(from, shared.rank(), length),
             length);
    }
    if (round + 1 == rounds()) copy_unless_in_place(in_[shared.rank()], out_[shared.rank()]);
  }

 private:
  const blocks<const_buffer>& in_;
  const blocks<mutable_buffer>& out_;
  pieces pieces_;
  std::size_t others_;
};

// Bruck's algorithm: a block that has to go d ranks ahead makes one hop for each bit of d.
routine alltoall_in_hops(const communicator& comm, const collective& call,
                         const blocks<const_buffer>& in, const blocks<mutable_buffer>& out) {
  const int size = comm.size();
  const auto ahead = [rank = comm.rank(), size](int steps) { return (rank + steps + size) % size; };
  const std::size_t block = in.size_of(0);
  scratch held(size * block);
  scratch leaving(size / 2 * block);
  scratch arriving(size / 2 * block);

  for (int d = 1; d < size; ++d) copy_unless_in_place(in[ahead(d)], held.part(d * block, block));
  for (int hop = 1; hop < size; hop *= 2) {
    const auto for_each_run = [&](auto visit) {
      std::size_t packed = 0;
      for (int d = hop; d < size; d += 2 * hop) {
        const std::size_t length = std::min(hop, size - d) * block;
        visit(held.data() + d * block, packed, length);
        packed += length;
      }
      return packed;
    };
    const std::size_t bytes = for_each_run([&](std::byte* run, std::size_t at, std::size_t length) {
      std::memcpy(leaving.data() + at, run, length);
    });
    co_await call.exchange(leaving.part(0, bytes), ahead(hop), arriving.part(0, bytes),
                           ahead(-hop));
    for_each_run([&](std::byte* run, std::size_t at, std::size_t length) {
      std::memcpy(run, arriving.data() + at, length);
    });
  }
  for (int d = 1; d < size; ++d) copy_unless_in_place(held.part(d * block, block), out[ahead(-d)]);
}

struct alltoall_call {
  template <class Use>
  auto on_board(const communicator& comm, Use use) const {
    return use(alltoall_plan(comm, in, out));
  }
  routine by_messages(const communicator& comm, const collective& call) const {
    if (comm.size() <= threshold::alltoall_hops_ranks ||
        terms.size > threshold::alltoall_hops_block) {
      return exchange_by_messages(comm, call, {no_root, no_root, in, out});
    }
    tally(counter::alltoalls_in_hops);
    copy_unless_in_place(in[comm.rank()], out[comm.rank()]);
    return alltoall_in_hops(comm, call, in, out);
  }

  collective_terms terms;
  blocks<const_buffer> in;
  blocks<mutable_buffer> out;
};

alltoall_call checked_alltoall(const communicator& comm, const const_buffer& all_in,
                               const mutable_buffer& all_out) {
  constexpr auto kind = collective_kind::alltoall;
  check_same_size(kind, all_in.size, all_out.size);
  check_equal_blocks(kind, comm.size(), all_in);
  check_equal_blocks(kind, comm.size(), all_out);
  const std::size_t block = all_in.size / comm.size();
  return {{kind, no_root, block, alltoall_plan::suits(comm.size(), block)},
          {all_in, comm.size()},
          {all_out, comm.size()}};
}

struct neighbours_call {
  static constexpr collective_terms terms{collective_kind::neighbours};

  routine by_messages(const communicator& /*comm*/, const collective& call) const {
    return call.transfer(outgoing, incoming);
  }

  pooled_list<outgoing_block> outgoing;
  pooled_list<incoming_block> incoming;
};

}  // namespace

routine alltoall(const communicator& comm, pooled_list<const_buffer>&& all_in,
                 pooled_list<mutable_buffer>&& all_out, call_site site) {
  if (comm.is_inter()) return between_groups::alltoall(comm, all_in, all_out, site);
  constexpr collective_terms terms{.kind = collective_kind::alltoall_uneven, .suits_board = true};
  check_block_count(terms.kind, comm.size(), all_in.size());
  check_block_count(terms.kind, comm.size(), all_out.size());
  check_same_size(terms.kind, all_in[comm.rank()].size, all_out[comm.rank()].size);
  return routine_for(comm, site, [&] {
    return pairwise_call{terms, no_root, no_root, blocks(std::move(all_in)),
                         blocks(std::move(all_out))};
  });
}

routine exchange_with_neighbours(const communicator& comm, pooled_list<outgoing_block>&& outgoing,
                                 pooled_list<incoming_block>&& incoming, call_site site) {
  constexpr auto kind = collective_kind::neighbours;
  check_one_group(kind, comm);
  for (const outgoing_block& block : outgoing) check_rank(kind, comm, block.to, "destination");
  for (const incoming_block& block : incoming) check_rank(kind, comm, block.from, "source");
  return routine_for(comm, site, [&] {
    return neighbours_call{std::move(outgoing), std::move(incoming)};
  });
}

}  // namespace detail

routine alltoall(const communicator& comm, const_buffer all_in, mutable_buffer all_out,
                 call_site site) {
  if (comm.is_inter()) return detail::between_groups::alltoall(comm, all_in, all_out, site);
  return detail::routine_for(comm, site,
                             [&] { return detail::checked_alltoall(comm, all_in, all_out); });
}

void blocking::alltoall(const communicator& comm, const const_buffer& all_in,
                        const mutable_buffer& all_out, call_site site) {
  if (comm.is_inter()) [[unlikely]] {
    return detail::wait_or_throw(onward::alltoall(comm, all_in, all_out), site);
  }
  detail::run_blocking(comm, detail::checked_alltoall(comm, all_in, all_out), site);
}

routine alltoall(const communicator& comm, std::vector<const_buffer> all_in,
                 std::vector<mutable_buffer> all_out, call_site site) {
  return detail::alltoall(comm, detail::in_pool(std::move(all_in)),
                          detail::in_pool(std::move(all_out)), site);
}

routine exchange_with_neighbours(const communicator& comm, std::vector<outgoing_block> outgoing,
                                 std::vector<incoming_block> incoming, call_site site) {
  return detail::exchange_with_neighbours(comm, detail::in_pool(std::move(outgoing)),
                                          detail::in_pool(std::move(incoming)), site);
}

}  // namespace onward
