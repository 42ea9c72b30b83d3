// reduce and allreduce.

#include <optional>

#include "collectives/algorithms.hpp"
#include "collectives/between_groups.hpp"
#include "collectives/checks.hpp"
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
        operands(terms.kind, in, out, op) {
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
  if (have_shapes(in, out)) [[unlikely]] {
    return wait_or_throw(run_staged<reduce_call>(comm, in, out, op, root), site);
  }
  run_blocking(comm, reduce_call(comm, in, out, op, root), site);
}

[[gnu::always_inline]] inline routine start_reduce(const communicator& comm, const const_buffer& in,
                                                   const mutable_buffer& out, const reduction& op,
                                                   int root, call_site site) {
  return start_reduction<reduce_call>(comm, site, have_shapes(in, out), in, out, op, root);
}

}  // namespace
}  // namespace detail

routine reduce(const communicator& comm, const const_buffer& in, const mutable_buffer& out,
               const reduction& op, int root, call_site site) {
  if (comm.is_inter()) return detail::between_groups::reduce(comm, in, out, op, root, site);
  return detail::start_reduce(comm, in, detail::check_reduce(comm, in, out, op, root), op, root,
                              site);
}

routine allreduce(const communicator& comm, const const_buffer& in, const mutable_buffer& out,
                  const reduction& op, call_site site) {
  if (comm.is_inter()) return detail::between_groups::allreduce(comm, in, out, op, site);
  detail::check_reduce(comm, in, out, op, std::nullopt);
  return detail::start_reduce(comm, in, out, op, detail::no_root, site);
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

}  // namespace onward
