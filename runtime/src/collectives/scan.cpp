// The scans. Both ways bracket the operands alike: in runs of ranks that double in length.

#include <array>

#include "collectives/checks.hpp"
#include "collectives/reduce_on_board.hpp"
#include "collectives/run_reduction.hpp"

namespace onward {
namespace detail {
namespace {

/// Each rank combines for itself what those before it have posted.
class scan_plan {
 public:
  scan_plan(const reduce_operands& operands, bool exclusive) noexcept
      : operands_(operands), exclusive_(exclusive) {}

  static bool suits(int ranks, std::size_t size) noexcept {
    return ranks <= threshold::scan_on_board_ranks && size != 0 && size <= longest;
  }

  static int writer() noexcept { return everyone; }
  static int reader() noexcept { return higher_ranks; }
  static std::size_t rounds() noexcept { return 1; }
  [[nodiscard]] std::size_t payload_size(std::size_t /*round*/) const noexcept {
    return operands_.size;
  }
  void write(std::size_t /*round*/, std::byte* payload) const noexcept {
    std::memcpy(payload, operands_.in, operands_.size);
  }
  void read(std::size_t /*round*/, const board& shared) const {
    const int rank = shared.rank();
    if (exclusive_ && rank == 0) return;
    alignas(64) std::array<std::byte, levels * longest> spare;
    const std::byte* later = exclusive_ ? shared.payload_of(rank - 1) : operands_.in;
    for (int width = exclusive_ ? 2 : 1; width <= rank; width *= 2) {
      operands_.combine(run_up_to(shared, rank - width, width, spare.data()), later, operands_.out,
                        operands_.size);
      later = operands_.out;
    }
    if (later != operands_.out) std::memcpy(operands_.out, later, operands_.size);
  }

 private:
  static constexpr std::size_t longest = threshold::scan_on_board;
  static constexpr std::size_t levels = std::bit_width(unsigned{threshold::scan_on_board_ranks});

  /// The result for `last` and the ranks before it, `width` in all if there are so many.
  const std::byte* run_up_to(const board& shared, int last, int width, std::byte* spare) const {
    while (width != 1 && last < width / 2) width /= 2;
    if (width == 1) return shared.payload_of(last);
    const std::byte* left = run_up_to(shared, last - width / 2, width / 2, spare);
    const std::byte* right = run_up_to(shared, last, width / 2, spare + longest);
    operands_.combine(left, right, spare, operands_.size);
    return spare;
  }

  reduce_operands operands_;
  bool exclusive_;
};

// After the step at distance d, `upto` covers this rank and the 2d - 1 before it, and `before` the
// same without this rank.
routine scan_by_messages(const communicator& comm, const collective& call, const_buffer in,
                         mutable_buffer before, const reduction& op) {
  const combiner combine(co_await this_routine{}, op, call);
  const bool exclusive = call.kind == collective_kind::exclusive_scan;
  const int rank = comm.rank();
  scratch spare(exclusive ? in.size : 0);
  scratch earlier(in.size);
  const mutable_buffer upto = exclusive ? spare.all() : before;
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
}

/// It refers to `op`, and its buffers have no shape.
struct scan_call {
  scan_call(const communicator& comm, const const_buffer& in, const mutable_buffer& out,
            const reduction& op, collective_kind kind) noexcept
      : terms{.kind = kind,
              .size = in.size,
              .suits_board = scan_plan::suits(comm.size(), in.size),
              .calls_user_code = op.calls_user_code()},
        operands(kind, in, out, op) {}

  template <class Use>
  [[gnu::always_inline]] auto on_board(const communicator& /*comm*/, Use use) const {
    return use(scan_plan(operands, terms.kind == collective_kind::exclusive_scan));
  }
  routine by_messages(const communicator& comm, const collective& call) const {
    return scan_by_messages(comm, call, {operands.in, terms.size}, {operands.out, terms.size},
                            *operands.op);
  }

  collective_terms terms;
  reduce_operands operands;
};

/// Returns the buffer that this rank's result goes to, which may be none.
[[gnu::always_inline]] inline mutable_buffer check_scan(collective_kind kind,
                                                        const communicator& comm,
                                                        const const_buffer& in,
                                                        const mutable_buffer& out,
                                                        const reduction& op) {
  check_one_group(kind, comm);
  check_elements(kind, op, in.size);
  if (kind == collective_kind::exclusive_scan && comm.rank() == 0) return {};
  check_same_size(kind, in.size, out.size);
  return out;
}

routine start_scan(collective_kind kind, const communicator& comm, const const_buffer& in,
                   const mutable_buffer& out, const reduction& op, call_site site) {
  const mutable_buffer result = check_scan(kind, comm, in, out, op);
  return start_reduction<scan_call>(comm, site, have_shapes(in, result), in, result, op, kind);
}

void run_scan(collective_kind kind, const communicator& comm, const const_buffer& in,
              const mutable_buffer& out, const reduction& op, call_site site) {
  if (have_shapes(in, out)) [[unlikely]] {
    return wait_or_throw(start_scan(kind, comm, in, out, op, site), site);
  }
  run_blocking(comm, scan_call(comm, in, check_scan(kind, comm, in, out, op), op, kind), site);
}

}  // namespace
}  // namespace detail

routine inclusive_scan(const communicator& comm, const const_buffer& in, const mutable_buffer& out,
                       const reduction& op, call_site site) {
  return detail::start_scan(detail::collective_kind::inclusive_scan, comm, in, out, op, site);
}

routine exclusive_scan(const communicator& comm, const const_buffer& in, const mutable_buffer& out,
                       const reduction& op, call_site site) {
  return detail::start_scan(detail::collective_kind::exclusive_scan, comm, in, out, op, site);
}

void blocking::inclusive_scan(const communicator& comm, const const_buffer& in,
                              const mutable_buffer& out, const reduction& op, call_site site) {
  detail::run_scan(detail::collective_kind::inclusive_scan, comm, in, out, op, site);
}

void blocking::exclusive_scan(const communicator& comm, const const_buffer& in,
                              const mutable_buffer& out, const reduction& op, call_site site) {
  detail::run_scan(detail::collective_kind::exclusive_scan, comm, in, out, op, site);
}

}  // namespace onward
