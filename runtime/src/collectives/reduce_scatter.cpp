#include <functional>
#include <numeric>

#include <onward/detail/uneven.hpp>

#include "collectives/algorithms.hpp"
#include "collectives/between_groups.hpp"
#include "collectives/checks.hpp"
#include "collectives/reduce_on_board.hpp"
#include "collectives/run_reduction.hpp"

namespace onward {
namespace detail {
namespace {

/// In one round, every rank posts the others' blocks and combines its own, which starts at
/// `offset`.
struct reduce_scatter_plan : signal_plan<everyone, everyone> {
  [[nodiscard]] std::size_t payload_size(std::size_t /*round*/) const noexcept {
    return operands.size;
  }
  void write(std::size_t /*round*/, std::byte* payload) const noexcept {
    const std::size_t end = offset + length;
    std::memcpy(payload, operands.in, offset);
    std::memcpy(payload + end, operands.in + end, operands.size - end);
  }
  void read(std::size_t /*round*/, const board& shared) const {
    if (length != 0)
      operands.combine_posted(shared, offset, operands.in + offset, operands.out, length);
  }

  reduce_operands operands;
  std::size_t offset;
  std::size_t length;
};

/// Where each block begins, and then where the last ends.
std::vector<std::size_t> offsets_of(const pooled_list<std::size_t>& sizes) {
  std::vector<std::size_t> offsets(sizes.size() + 1);
  std::partial_sum(sizes.begin(), sizes.end(), offsets.begin() + 1);
  return offsets;
}

/// Of buffers without a shape.
bool overlap(const const_buffer& a, const const_buffer& b) noexcept {
  const std::less<const void*> before;
  return before(a.data, displace(b.data, static_cast<std::ptrdiff_t>(b.size))) &&
         before(b.data, displace(a.data, static_cast<std::ptrdiff_t>(a.size)));
}

/// It refers to `op`. If it suits the board, its buffers have no shape and do not overlap.
struct reduce_scatter_call {
  static constexpr auto kind = collective_kind::reduce_scatter;

  reduce_scatter_call(const communicator& /*comm*/, const const_buffer& in,
                      const mutable_buffer& out, const reduction& how,
                      pooled_list<std::size_t>&& each) noexcept
      : terms{.kind = kind,
              .size = in.size,
              .suits_board = suits_board(in.size, how),
              .calls_user_code = how.calls_user_code()},
        all(in),
        mine(out),
        op(how),
        sizes(std::move(each)) {
    for (const std::size_t size : sizes) terms.add_block_size(size);
  }

  static bool suits_board(std::size_t size, const reduction& op) noexcept {
    return size != 0 && size <= board::max_payload && op.element_size() <= reduce_operands::strip;
  }

  template <class Use>
  auto on_board(const communicator& comm, Use use) const {
    const std::size_t offset = std::reduce(sizes.begin(), sizes.begin() + comm.rank());
    return use(reduce_scatter_plan{{}, {kind, all, mine, op}, offset, mine.size});
  }
  routine by_messages(const communicator& comm, const collective& call) const {
    return reduce_scatter_by_messages(comm, call, all, offsets_of(sizes), mine, op);
  }

  collective_terms terms;
  const_buffer all;
  mutable_buffer mine;
  const reduction& op;
  pooled_list<std::size_t> sizes;
};

}  // namespace

routine reduce_scatter(const communicator& comm, const_buffer all, pooled_list<std::size_t>&& sizes,
                       mutable_buffer mine, const reduction& op, call_site site) {
  constexpr auto kind = reduce_scatter_call::kind;
  check_block_count(kind, comm.size(), sizes.size());
  check_same_size(kind, sizes[comm.rank()], mine.size);
  for (const std::size_t size : sizes) check_elements(kind, op, size);
  if (const std::size_t total = std::reduce(sizes.begin(), sizes.end()); total != all.size) {
    reject(kind, "the blocks add up to " + std::to_string(total) + " bytes, but the input has " +
                     std::to_string(all.size));
  }
  if (comm.is_inter()) {
    return between_groups::reduce_scatter(comm, all, offsets_of(sizes), mine, op, site);
  }
  const bool staged = reduce_scatter_call::suits_board(all.size, op) &&
                      (have_shapes(all, mine) || overlap(all, mine));
  return start_reduction<reduce_scatter_call>(comm, site, staged, all, mine, op, std::move(sizes));
}

}  // namespace detail

routine reduce_scatter(const communicator& comm, const_buffer all, mutable_buffer mine,
                       const reduction& op, call_site site) {
  return detail::reduce_scatter(comm, all, detail::pooled_list<std::size_t>(comm.size(), mine.size),
                                mine, op, site);
}

routine reduce_scatter(const communicator& comm, const_buffer all, std::vector<std::size_t> sizes,
                       mutable_buffer mine, const reduction& op, call_site site) {
  return detail::reduce_scatter(comm, all, detail::in_pool(std::move(sizes)), mine, op, site);
}

}  // namespace onward
