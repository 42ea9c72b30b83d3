// Operations and their completions. An operation is overtaken by being held back for a few polls.

#include <rdma/fi_atomic.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <list>
#include <map>
#include <random>
#include <span>
#include <vector>

#include "strict.hpp"

namespace strict {
namespace {

constexpr unsigned polls_for_a_send = 4;
constexpr unsigned polls_for_a_write = 8;
/// A loss of the shortest packets, which are acknowledgements, nobody could make good for a
/// receiver that is then stopped.
constexpr std::size_t longest_never_lost = 16;

struct held_operation {
  unsigned polls_left;
  std::function<ssize_t()> post;
};

struct traffic {
  fi_ops_msg messages;
  fi_ops_rma transfers;
  fi_ops_atomic atomics;
  fi_ops_cq queue;
  std::size_t queue_size = 0;
  std::list<held_operation> held;
  std::vector<fi_cq_msg_entry> early;              // Completions of the stand-in's own.
  std::map<void*, std::vector<std::byte>> copies;  // Of sends that completed early.
  std::map<void*, bool> contexts;                  // In use, and whether by a transmission.
  std::size_t transmitting = 0;
  std::minstd_rand chance;
};
traffic& state = *new traffic;

void begin(void* context, bool transmits) {
  require(state.contexts.emplace(context, transmits).second, "a context serves one operation");
  require(state.contexts.size() <= state.queue_size, "the completion queue cannot overrun");
  state.transmitting += transmits ? 1 : 0;
  require(state.transmitting <= transmit_depth, "the transmit queue cannot overrun");
  if (chosen().mode == FI_CONTEXT2) std::memset(context, 0xa5, sizeof(fi_context2));
}

/// Returns whether the completion is the caller's.
bool end(void* context) {
  if (context == nullptr || state.copies.erase(context) != 0) return context == nullptr;
  state.transmitting -= state.contexts.extract(context).mapped() ? 1 : 0;
  return true;
}

ssize_t hold(void* context, unsigned polls, std::function<ssize_t()> post) {
  if (polls != 0) {
    state.held.push_back({polls, std::move(post)});
  } else if (const ssize_t result = post()) {
    return result;
  }
  begin(context, true);
  return 0;
}

ssize_t receive(fid_ep* endpoint, void* data, std::size_t size, void* descriptor, fi_addr_t from,
                void* context) {
  check_descriptor(data, size, descriptor, FI_RECV);
  const ssize_t result = state.messages.recv(endpoint, data, size, nullptr, from, context);
  if (result == 0) begin(context, false);
  return result;
}

ssize_t send(fid_ep* endpoint, const fi_msg* message, std::uint64_t flags) {
  iovec piece = *message->msg_iov;
  check_descriptor(piece.iov_base, piece.iov_len, *message->desc, FI_SEND);
  require(piece.iov_len <= chosen().longest_message, "a send is at most max_msg_size");
  require((flags & FI_TRANSMIT_COMPLETE) != 0, "a send that is merely buffered is not complete");
  const bool late =
      chosen().reorders_sends && piece.iov_len > longest_never_lost && state.chance() % 2 == 0;
  void* context = message->context;
  if (chosen().completes_early) {
    const auto* first = static_cast<const std::byte*>(piece.iov_base);
    std::vector<std::byte> copy(first, first + piece.iov_len);
    context = piece.iov_base = copy.data();
    state.copies.emplace(context, std::move(copy));
  }
  const ssize_t result =
      hold(message->context, late ? polls_for_a_send : 0, [=, to = message->addr] {
        const fi_msg plain{&piece, nullptr, 1, to, context, 0};
        return state.messages.sendmsg(endpoint, &plain, flags);
      });
  if (context != message->context && result != 0) state.copies.erase(context);
  if (context != message->context && result == 0) state.early.push_back({message->context, 0, 0});
  return result;
}

template <std::uint64_t Access>
ssize_t transfer(fid_ep* endpoint, const fi_msg_rma* message, std::uint64_t flags) {
  const iovec here = *message->msg_iov;
  fi_rma_iov there = *message->rma_iov;
  there.addr = real_address(there.addr, there.key);
  check_descriptor(here.iov_base, here.iov_len, *message->desc, Access);
  require(Access == FI_READ || ((flags & FI_DELIVERY_COMPLETE) != 0 &&
                                chosen().has_delivery_complete && !chosen().completes_early),
          "only delivery-complete proves that a write is in place");
  return hold(message->context, state.chance() % polls_for_a_write + 1,
              [=, to = message->addr, context = message->context] {
                const fi_msg_rma plain{&here, nullptr, 1, to, &there, 1, context, 0};
                return (Access == FI_READ ? state.transfers.readmsg : state.transfers.writemsg)(
                    endpoint, &plain, flags);
              });
}

/// The real provider cannot be trusted with an atomic to itself.
ssize_t loop_back(std::byte* place, const fi_ioc& operand, const fi_ioc& expected,
                  const fi_ioc& before, void* context) {
  const auto value_of = [](void* at) -> std::uint64_t& { return *static_cast<std::uint64_t*>(at); };
  std::uint64_t& word = value_of(place);
  value_of(before.addr) = word;
  if (expected.addr == nullptr) {
    word += value_of(operand.addr);
  } else if (word == value_of(expected.addr)) {
    word = value_of(operand.addr);
  }
  state.early.push_back({context, 0, 0});
  return 0;
}

ssize_t compare_atomic(fid_ep* endpoint, const fi_msg_atomic* message, const fi_ioc* compare,
                       void** compare_descriptor, std::size_t compares, fi_ioc* result,
                       void** result_descriptor, std::size_t /*results*/, std::uint64_t flags) {
  constexpr std::size_t word = sizeof(std::uint64_t);
  check_descriptor(message->msg_iov->addr, word, *message->desc, FI_WRITE);
  check_descriptor(result->addr, word, *result_descriptor, FI_READ);
  if (compares != 0) check_descriptor(compare->addr, word, *compare_descriptor, FI_WRITE);
  fi_rma_ioc there = *message->rma_iov;
  there.addr = real_address(there.addr, there.key);
  return hold(message->context, state.chance() % polls_for_a_send,
              [=, plain = *message, operand = *message->msg_iov, before = *result,
               expected = compares != 0 ? *compare : fi_ioc{}]() mutable {
                if (std::byte* own = own_region(there.key)) {
                  return loop_back(own + there.addr, operand, expected, before, plain.context);
                }
                plain.msg_iov = &operand;
                plain.desc = nullptr;
                plain.rma_iov = &there;
                return compares == 0
                           ? state.atomics.readwritemsg(endpoint, &plain, &before, nullptr, 1,
                                                        flags)
                           : state.atomics.compwritemsg(endpoint, &plain, &expected, nullptr, 1,
                                                        &before, nullptr, 1, flags);
              });
}

ssize_t fetch_atomic(fid_ep* endpoint, const fi_msg_atomic* message, fi_ioc* result,
                     void** descriptor, std::size_t results, std::uint64_t flags) {
  return compare_atomic(endpoint, message, nullptr, nullptr, 0, result, descriptor, results, flags);
}

/// What is held for a dead peer stays held: no provider promises to say that it has died.
void release_held() {
  state.held.remove_if([](held_operation& each) {
    if (each.polls_left != 0) --each.polls_left;
    return each.polls_left == 0 && each.post() == 0;
  });
}

ssize_t read_queue(fid_cq* queue, void* buffer, std::size_t room) {
  release_held();
  const std::span entries(static_cast<fi_cq_msg_entry*>(buffer), room);
  ssize_t count = static_cast<ssize_t>(std::min(room, state.early.size()));
  if (count != 0) {
    std::copy_n(state.early.begin(), count, entries.begin());
    state.early.erase(state.early.begin(), state.early.begin() + count);
  } else if (count = state.queue.read(queue, buffer, room); count < 0) {
    return count;
  }
  const auto last =
      std::remove_if(entries.begin(), entries.begin() + count,
                     [](const fi_cq_msg_entry& each) { return !end(each.op_context); });
  std::shuffle(entries.begin(), last, state.chance);
  return last != entries.begin() ? last - entries.begin() : -FI_EAGAIN;
}

ssize_t read_error(fid_cq* queue, fi_cq_err_entry* entry, std::uint64_t flags) {
  const ssize_t count = state.queue.readerr(queue, entry, flags);
  return count <= 0 || end(entry->op_context) ? count : -FI_EAGAIN;
}

}  // namespace

void watch_queue(fid_cq& queue, std::size_t size) {
  state.queue_size = size;
  fi_ops_cq& table = take_over(queue.ops, state.queue);
  table.read = read_queue;
  table.readerr = read_error;
}

void watch_traffic(fid_ep& endpoint) {
  fi_ops_msg& messages = take_over(endpoint.msg, state.messages);
  messages.recv = receive;
  messages.sendmsg = send;
  fi_ops_rma& transfers = take_over(endpoint.rma, state.transfers);
  transfers.readmsg = transfer<FI_READ>;
  transfers.writemsg = transfer<FI_WRITE>;
  fi_ops_atomic& atomics = take_over(endpoint.atomic, state.atomics);
  atomics.readwritemsg = fetch_atomic;
  atomics.compwritemsg = compare_atomic;
}

bool holds_operations() { return !state.held.empty() || !state.early.empty(); }

}  // namespace strict
