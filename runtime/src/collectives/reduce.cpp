// reduce, allreduce and reduce_scatter.

#include <functional>
#include <numeric>
#include <optional>

#include "collectives/algorithms.hpp"
#include "collectives/between_groups.hpp"
#include "collectives/checks.hpp"
#include "collectives/combiner.hpp"
#include "collectives/reduce_on_board.hpp"
#include "collectives/run_reduction.hpp"
#include "collectives/two_levels.hpp"

namespace onward {
namespace detail {
namespace {

/// The user's function may be dear, and may throw: each rank must then apply it for itself, to few
/// operands.
bool users_reduction_suits_board(const communicator& comm, std::size_t size, const reduction& op) {
  return comm.size() <= threshold::board_tree_ranks &&
         op.element_size() <= reduce_operands::strip &&
         size * comm.size() <= threshold::reduce_whole_on_board;
}

/// It refers to `op`, and its buffers have no shape.
struct reduce_call {
  [[gnu::always_inline]] reduce_call(const communicator& comm, const const_buffer& in,
                                     const mutable_buffer& out, const reduction& op,
                                     int root) noexcept
      : terms{root == no_root ? collective_kind::allreduce : collective_kind::reduce, root,
              in.size},
        operands(in, out, op) {
    terms.calls_user_code = op.calls_user_code();
    const bool predefined = in.size != 0 && !op.calls_user_code();
    terms.suits_board =
        predefined || (in.size != 0 && users_reduction_suits_board(comm, in.size, op));
    terms.suits_two_levels =
        predefined && root == no_root && in.size < threshold::reduce_by_halving;
  }

  template <class Use>
  [[gnu::always_inline]] auto on_board(const communicator& comm, Use use) const {
    if (reduce_tree_plan::suits(comm.size(), terms.size, terms.root)) {
      return use(reduce_tree_plan{{}, operands});
    }
    if (reduce_whole_plan::suits(comm.size(), terms.size)) [[likely]] {
      return use(reduce_whole_plan(operands, terms.root));
    }
    tally(counter::reductions_in_shares);
    return use(reduce_shares_plan(operands, comm, terms.root));
  }
  routine in_two_levels(const communicator& comm, const collective& call) const {
    if (call.hosts()->most_subtrees() * terms.size > threshold::partial_results) {
      return by_messages(comm, call);
    }
    return two_levels::allreduce(comm, call, {operands.in, terms.size}, {operands.out, terms.size},
                                 *operands.op);
  }
  routine by_messages(const communicator& comm, const collective& call) const {
    return reduce_by_messages(comm, call, {operands.in, terms.size}, {operands.out, terms.size},
                              *operands.op, terms.root);
  }

  collective_terms terms;
  reduce_operands operands;
};

/// Returns the buffer that this rank's result goes to, which may be none.
[[gnu::always_inline]] inline mutable_buffer check_reduce(const communicator& comm,
                                                          const const_buffer& in,
                                                          const mutable_buffer& out,
                                                          const reduction& op,
                                                          std::optional<int> root) {
  const auto kind = root ? collective_kind::reduce : collective_kind::allreduce;
  if (root) check_rank(kind, comm, *root, "root");
  check_elements(kind, op, in.size);
  if (root && *root != comm.rank()) return {};
  check_same_size(kind, in.size, out.size);
  return out;
}

[[gnu::always_inline]] inline void reduce_blocking(const communicator& comm, const const_buffer& in,
                                                   const mutable_buffer& out, const reduction& op,
                                                   int root, call_site site) {
  if (in.shape != nullptr || out.shape != nullptr || op.calls_user_code()) [[unlikely]] {
    return wait_or_throw(run_reduction<reduce_call>(comm, in, out, op, root), site);
  }
  run_blocking(comm, reduce_call(comm, in, out, op, root), site);
}

/// Where each block begins, and then where the last ends.
std::vector<std::size_t> offsets_of(std::vector<std::size_t> sizes) {
  sizes.insert(sizes.begin(), 0);
  std::partial_sum(sizes.begin(), sizes.end(), sizes.begin());
  return sizes;
}

/// Of buffers without a shape.
bool overlap(const const_buffer& a, const const_buffer& b) noexcept {
  const std::less<const void*> before;
  return before(a.data, displace(b.data, static_cast<std::ptrdiff_t>(b.size))) &&
         before(b.data, displace(a.data, static_cast<std::ptrdiff_t>(a.size)));
}

routine reduce_scatter_body(communicator comm, collective_terms terms, const_buffer all,
                            std::vector<std::size_t> sizes, mutable_buffer mine, reduction op) {
  routine& self = co_await this_routine{};
  collective call(comm, self, terms);
  const combiner guard(self, op, call);
  if (!call.ready()) co_await call.prepare();
  if (!call.on_boards()) {
    const std::vector<std::size_t> offsets = offsets_of(std::move(sizes));
    co_await reduce_scatter_by_messages(comm, call, all, offsets, mine, op);
    co_return;
  }
  const packed_input operand(all);
  const bool direct = mine.shape == nullptr && !overlap(operand.bytes(), mine);
  scratch spare(direct ? 0 : mine.size);
  const mutable_buffer result = direct ? mine : spare.all();
  const std::size_t offset = std::reduce(sizes.begin(), sizes.begin() + comm.rank());
  const reduce_scatter_plan plan{{}, {operand.bytes(), result, op, &guard}, offset, mine.size};
  if (leftover rest = start_on_board(call, plan)) co_await *rest;
  if (!call.spoiled()) copy_unless_in_place(result, mine);
}

}  // namespace
}  // namespace detail

routine reduce(const communicator& comm, const_buffer in, mutable_buffer out, const reduction& op,
               int root, call_site site) {
  if (comm.is_inter()) return detail::between_groups::reduce(comm, in, out, op, root, site);
  out = detail::check_reduce(comm, in, out, op, root);
  return detail::named(site, detail::run_reduction<detail::reduce_call>(comm, in, out, op, root));
}

routine allreduce(const communicator& comm, const_buffer in, mutable_buffer out,
                  const reduction& op, call_site site) {
  if (comm.is_inter()) return detail::between_groups::allreduce(comm, in, out, op, site);
  detail::check_reduce(comm, in, out, op, std::nullopt);
  return detail::named(
      site, detail::run_reduction<detail::reduce_call>(comm, in, out, op, detail::no_root));
}

void blocking::reduce(const communicator& comm, const const_buffer& in, const mutable_buffer& out,
                      const reduction& op, int root, call_site site) {
  if (comm.is_inter()) [[unlikely]] {
    return detail::wait_or_throw(onward::reduce(comm, in, out, op, root), site);
  }
  detail::reduce_blocking(comm, in, detail::check_reduce(comm, in, out, op, root), op, root, site);
}

void blocking::allreduce(const communicator& comm, const const_buffer& in,
                         const mutable_buffer& out, const reduction& op, call_site site) {
  if (comm.is_inter()) [[unlikely]] {
    return detail::wait_or_throw(onward::allreduce(comm, in, out, op), site);
  }
  detail::check_reduce(comm, in, out, op, std::nullopt);
  detail::reduce_blocking(comm, in, out, op, detail::no_root, site);
}

routine reduce_scatter(const communicator& comm, const_buffer all, mutable_buffer mine,
                       const reduction& op, call_site site) {
  return reduce_scatter(comm, all, std::vector<std::size_t>(comm.size(), mine.size), mine, op,
                        site);
}

routine reduce_scatter(const communicator& comm, const_buffer all, std::vector<std::size_t> sizes,
                       mutable_buffer mine, const reduction& op, call_site site) {
  detail::collective_terms terms{detail::collective_kind::reduce_scatter, detail::no_root,
                                 all.size};
  check_block_count(terms.kind, comm.size(), sizes.size());
  check_same_size(terms.kind, sizes[comm.rank()], mine.size);
  for (const std::size_t size : sizes) {
    check_elements(terms.kind, op, size);
    terms.add_block_size(size);
  }
  if (const std::size_t total = std::reduce(sizes.begin(), sizes.end()); total != all.size) {
    reject(terms.kind, "the blocks add up to " + std::to_string(total) +
                           " bytes, but the input has " + std::to_string(all.size));
  }
  if (comm.is_inter()) {
    return detail::between_groups::reduce_scatter(comm, all, detail::offsets_of(std::move(sizes)),
                                                  mine, op, site);
  }
  terms.calls_user_code = op.calls_user_code();
  terms.suits_board = all.size != 0 && all.size <= detail::board::max_payload &&
                      op.element_size() <= detail::reduce_operands::strip;
  return detail::named(site,
                       detail::reduce_scatter_body(comm, terms, all, std::move(sizes), mine, op));
}

}  // namespace onward
