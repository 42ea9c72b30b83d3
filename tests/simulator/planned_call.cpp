#include "simulator/planned_call.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

namespace onward::simulator {

operands::operands(const communicator& comm, const planned_call& call, int serial,
                   const reduction& sum)
    : comm_(comm),
      sum_(sum),
      kind_(call.kind),
      count_(call.count),
      serial_(serial),
      root_(call.root % comm.size()),
      in_(input()),
      expected_(result()),
      out_(expected_.size(), 0xdead) {
  if (kind_ == call_kind::broadcast && comm.rank() == root_) out_ = expected_;
}

words operands::input() const {
  const int rank = comm_.rank();
  if (kind_ == call_kind::reduce_scatter || kind_ == call_kind::alltoall) return all(rank, each);
  if (kind_ == call_kind::scatter) return rank == root_ ? all(root_, each) : words();
  return part(rank, 0);
}

words operands::result() const {
  const int rank = comm_.rank();
  const int size = comm_.size();
  switch (kind_) {
    // clang-format off
    case call_kind::broadcast: return part(root_, 0);
    case call_kind::reduce: return rank == root_ ? total(size, 0) : words();
    case call_kind::allreduce: return total(size, 0);
    case call_kind::inclusive_scan: return total(rank + 1, 0);
    case call_kind::exclusive_scan: return rank == 0 ? words() : total(rank, 0);
    case call_kind::reduce_scatter: return total(size, rank);
    case call_kind::gather: return rank == root_ ? all(each, 0) : words();
    case call_kind::scatter: return part(root_, rank);
    case call_kind::allgather: return all(each, 0);
    case call_kind::alltoall: return all(each, rank);
    case call_kind::neighbours:
    case call_kind::shift: return part(previous(), 0);
    default: return {};
      // clang-format on
  }
}

routine operands::start() {
  const mutable_buffer in = view(in_);
  const mutable_buffer out = view(out_);
  switch (kind_) {
    // clang-format off
    case call_kind::broadcast: return broadcast(comm_, out, root_);
    case call_kind::reduce: return reduce(comm_, in, out, sum_, root_);
    case call_kind::allreduce: return allreduce(comm_, in, out, sum_);
    case call_kind::inclusive_scan: return inclusive_scan(comm_, in, out, sum_);
    case call_kind::exclusive_scan: return exclusive_scan(comm_, in, out, sum_);
    case call_kind::reduce_scatter: return reduce_scatter(comm_, in, out, sum_);
    case call_kind::gather: return gather(comm_, in, out, root_);
    case call_kind::scatter: return scatter(comm_, in, out, root_);
    case call_kind::allgather: return allgather(comm_, in, out);
    case call_kind::alltoall: return alltoall(comm_, in, out);
    case call_kind::neighbours:
      return exchange_with_neighbours(comm_, {{in, next()}}, {{out, previous()}});
    case call_kind::shift: return shift(comm_, *this);
    default: return barrier(comm_);
      // clang-format on
  }
}

void operands::block() {
  const mutable_buffer in = view(in_);
  const mutable_buffer out = view(out_);
  switch (kind_) {
    // clang-format off
    case call_kind::barrier: return blocking::barrier(comm_);
    case call_kind::broadcast: return blocking::broadcast(comm_, out, root_);
    case call_kind::reduce: return blocking::reduce(comm_, in, out, sum_, root_);
    case call_kind::allreduce: return blocking::allreduce(comm_, in, out, sum_);
    case call_kind::inclusive_scan: return blocking::inclusive_scan(comm_, in, out, sum_);
    case call_kind::exclusive_scan: return blocking::exclusive_scan(comm_, in, out, sum_);
    case call_kind::allgather: return blocking::allgather(comm_, in, out);
    case call_kind::alltoall: return blocking::alltoall(comm_, in, out);
    case call_kind::shift: return shift_and_wait();
    default: break;
      // clang-format on
  }
  routine work = start();
  work.wait();
  work.await_resume();
}

routine operands::shift(const communicator& comm, operands& data) {
  receive_operation receive = comm.receive(view(data.out_), data.previous(), data.serial_);
  receive.start();
  co_await comm.send(view(data.in_), data.next(), data.serial_);
  co_await receive;
}

void operands::shift_and_wait() {
  const mutable_buffer in = view(in_);
  receive_operation receive = comm_.receive(view(out_), previous(), serial_);
  send_operation send = comm_.send(in, next(), serial_);
  receive.start();
  sent_at_once_ = in.size <= detail::longest_short_send &&
                  detail::try_send_short(comm_, in.data, in.size, next(), serial_);
  if (!sent_at_once_) send.wait();
  receive.wait();
  if (send.failed()) throw send.error();
  if (receive.failed()) throw receive.error();
}

words operands::part(int from, int to) const {
  words data(count_);
  std::iota(data.begin(), data.end(),
            comm_.members()[from] * 1'000'003U + to * 7919U + serial_ * 104'729U);
  return data;
}

words operands::all(int from, int to) const {
  words data;
  for (int rank = 0; rank != comm_.size(); ++rank) {
    const words one = part(from == each ? rank : from, to == each ? rank : to);
    data.insert(data.end(), one.begin(), one.end());
  }
  return data;
}

words operands::total(int ranks, int to) const {
  words sum(count_);
  for (int from = 0; from != ranks; ++from) {
    std::ranges::transform(sum, part(from, to), sum.begin(), std::plus());
  }
  return sum;
}

}  // namespace onward::simulator
