// reduce, allreduce, reduce_scatter and the scans.

#include <numeric>
#include <optional>

#include "collectives/algorithms.hpp"
#include "collectives/between_groups.hpp"
#include "collectives/checks.hpp"
#include "collectives/combiner.hpp"
#include "collectives/reduce_on_board.hpp"
#include "collectives/run.hpp"

namespace onward {
namespace detail {
namespace {

/// It refers to `op`, and its buffers have no shape.
struct reduce_call {
  // The user's function goes by messages: its elements may be of any size, and it may throw.
  reduce_call(const const_buffer& in, const mutable_buffer& out, const reduction& op,
              int root) noexcept
      : terms{root == no_root ? collective_kind::allreduce : collective_kind::reduce, root, in.size,
              in.size != 0 && !op.calls_user_code(), op.calls_user_code()},
        operands{static_cast<const std::byte*>(in.data), static_cast<std::byte*>(out.data), in.size,
                 &op} {}

  template <class Use>
  [[gnu::always_inline]] auto on_board(const communicator& comm, Use use) const {
    if (reduce_whole_plan::suits(comm.size(), terms.size)) [[likely]] {
      return use(reduce_whole_plan(operands, terms.root));
    }
    tally(counter::reductions_in_shares);
    return use(reduce_shares_plan(operands, comm, terms.root));
  }
  routine by_messages(const communicator& comm, const collective& call) const {
    return reduce_by_messages(comm, call, {operands.in, terms.size}, {operands.out, terms.size},
                              *operands.op, terms.root);
  }

  collective_terms terms;
  reduce_operands operands;
};

/// Keeps the reduction alive, and the packed form of buffers that have a shape.
routine reduce_body(communicator comm, const_buffer in, mutable_buffer out, reduction op,
                    int root) {
  routine& self = co_await this_routine{};
  if (op.calls_user_code()) self.keep_on_application_thread();
  const packed_input operand(in);
  packed_output result(out);
  const reduce_call what(operand.bytes(), result.bytes(), op, root);
  routine work = named(self.site(), run_as_routine(comm, what));
  co_await work;
  if (!work.failed()) result.flush();
}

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
  if (in.shape != nullptr || out.shape != nullptr) [[unlikely]] {
    return wait_or_throw(reduce_body(comm, in, out, op, root), site);
  }
  run_blocking(comm, reduce_call(in, out, op, root), site);
}

routine reduce_scatter_body(communicator comm, collective_terms terms, const_buffer all,
                            std::vector<std::size_t> offsets, mutable_buffer mine, reduction op) {
  routine& self = co_await this_routine{};
  collective call(comm, self, terms);
  const combiner stay_on_thread(self, op, call);
  if (!call.ready()) co_await call.prepare();
  co_await reduce_scatter_by_messages(comm, call, all, offsets, mine, op);
}

// After the step at distance d, `upto` covers this rank and the 2d - 1 before it, and `before` the
// same without this rank.
routine scan_body(communicator comm, collective_terms terms, const_buffer in, mutable_buffer out,
                  reduction op) {
  routine& self = co_await this_routine{};
  collective call(comm, self, terms);
  const combiner combine(self, op, call);
  if (!call.ready()) co_await call.prepare();

  const bool exclusive = terms.kind == collective_kind::exclusive_scan;
  const int rank = comm.rank();
  packed_output result(out);
  scratch spare(exclusive ? in.size : 0);
  scratch earlier(in.size);
  const mutable_buffer upto = exclusive ? spare.all() : result.bytes();
  const mutable_buffer before = result.bytes();
  copy_unless_in_place(in, upto);

  for (int distance = 1; distance < comm.size(); distance *= 2) {
    const int to = rank + distance < comm.size() ? rank + distance : nobody;
    const int from = rank >= distance ? rank - distance : nobody;
    co_await call.exchange(upto, to, earlier.all(), from);
    if (from == nobody) continue;
    if (!exclusive || rank + 2 * distance < comm.size()) {
      combine(earlier.data(), upto.data, upto.data, in.size);
    }
    if (exclusive && distance == 1) copy_unless_in_place(earlier.all(), before);
    if (exclusive && distance > 1) combine(earlier.data(), before.data, before.data, in.size);
  }
  result.flush();
}

routine checked_scan(collective_kind kind, const communicator& comm, const_buffer in,
                     mutable_buffer out, const reduction& op) {
  check_one_group(kind, comm);
  check_elements(kind, op, in.size);
  const bool gets_result = kind == collective_kind::inclusive_scan || comm.rank() != 0;
  if (gets_result) check_same_size(kind, in.size, out.size);
  return scan_body(comm, {kind, no_root, in.size}, in, gets_result ? out : mutable_buffer{}, op);
}

}  // namespace
}  // namespace detail

routine reduce(const communicator& comm, const_buffer in, mutable_buffer out, const reduction& op,
               int root, call_site site) {
  if (comm.is_inter()) return detail::between_groups::reduce(comm, in, out, op, root, site);
  out = detail::check_reduce(comm, in, out, op, root);
  return detail::named(site, detail::reduce_body(comm, in, out, op, root));
}

routine allreduce(const communicator& comm, const_buffer in, mutable_buffer out,
                  const reduction& op, call_site site) {
  if (comm.is_inter()) return detail::between_groups::allreduce(comm, in, out, op, site);
  detail::check_reduce(comm, in, out, op, std::nullopt);
  return detail::named(site, detail::reduce_body(comm, in, out, op, detail::no_root));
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
  sizes.insert(sizes.begin(), 0);
  std::partial_sum(sizes.begin(), sizes.end(), sizes.begin());
  if (sizes.back() != all.size) {
    reject(terms.kind, "the blocks add up to " + std::to_string(sizes.back()) +
                           " bytes, but the input has " + std::to_string(all.size));
  }
  if (comm.is_inter())
    return detail::between_groups::reduce_scatter(comm, all, std::move(sizes), mine, op, site);
  return detail::named(site,
                       detail::reduce_scatter_body(comm, terms, all, std::move(sizes), mine, op));
}

routine inclusive_scan(const communicator& comm, const_buffer in, mutable_buffer out,
                       const reduction& op, call_site site) {
  return detail::named(
      site, detail::checked_scan(detail::collective_kind::inclusive_scan, comm, in, out, op));
}

routine exclusive_scan(const communicator& comm, const_buffer in, mutable_buffer out,
                       const reduction& op, call_site site) {
  return detail::named(
      site, detail::checked_scan(detail::collective_kind::exclusive_scan, comm, in, out, op));
}

}  // namespace onward
