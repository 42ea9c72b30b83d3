// The cases of mpi_cases.c, as coroutines on Onward's C++ interface.

#include <cstdio>
#include <exception>
#include <vector>

#include <onward/collectives.hpp>
#include <onward/job.hpp>
#include <onward/task.hpp>

#include "driver.h"

namespace {

using onward::communicator;
using onward::task;

const communicator* world;

template <task<> (*body)(trial*, long)>
void as_kernel(trial* t, long repeats) {
  onward::run(body(t, repeats));
}

task<> ping_pong(trial* t, long repeats) {
  const int peer = 1 - t->rank;
  for (long i = 0; i < 2 * repeats; ++i) {
    ++t->serial;
    if (i % 2 == t->rank) {
      stamp(t->out, t->size, t->serial);
      co_await world->send({t->out, t->size}, peer);
    } else {
      co_await world->receive({t->in, t->size}, peer, 0);
      check(t->in, t->size, t->serial);
    }
  }
}

task<> stream(trial* t, long repeats) {
  const std::size_t step = whole_lines(t->size);
  std::vector<onward::send_operation> sends;
  std::vector<onward::receive_operation> receives;
  sends.reserve(stream_window);
  receives.reserve(stream_window);
  while (repeats-- > 0) {
    ++t->serial;
    if (t->rank == 0) {
      for (int i = 0; i < stream_window; ++i) {
        stamp(t->out + i * step, t->size, t->serial + i);
        sends.emplace_back(world->send({t->out + i * step, t->size}, 1)).start_in_burst();
      }
      for (auto& op : sends) co_await op;
      sends.clear();
      co_await world->receive({}, 1, 0);
    } else {
      for (int i = 0; i < stream_window; ++i) {
        receives.emplace_back(world->receive({t->in + i * step, t->size}, 0, 0)).start();
      }
      for (auto& op : receives) co_await op;
      receives.clear();
      for (int i = 0; i < stream_window; ++i) check(t->in + i * step, t->size, t->serial + i);
      co_await world->send({}, 0);
    }
  }
}

task<> match(trial* t, long repeats) {
  const int count = static_cast<int>(t->size);
  std::vector<onward::receive_operation> receives;
  receives.reserve(t->size);
  while (repeats-- > 0) {
    ++t->serial;
    if (t->rank == 0) {
      co_await world->receive({}, 1, 0);
      for (int tag = count - 1; tag >= 0; --tag) {
        stamp(t->out, item_bytes, t->serial + tag);
        co_await world->send({t->out, item_bytes}, 1, tag);
      }
    } else {
      for (int tag = 0; tag < count; ++tag) {
        receives.emplace_back(world->receive({t->in + tag * item_bytes, item_bytes}, 0, tag))
            .start();
      }
      co_await world->send({}, 0);
      for (auto& op : receives) co_await op;
      receives.clear();
      for (int i = 0; i < count; ++i) check(t->in + i * item_bytes, item_bytes, t->serial + i);
    }
  }
}

task<> reverse(trial* t, long repeats) {
  const int count = static_cast<int>(t->size);
  std::vector<onward::send_operation> sends;
  sends.reserve(t->size);
  while (repeats-- > 0) {
    ++t->serial;
    if (t->rank == 0) {
      for (int tag = 0; tag < count; ++tag) {
        unsigned char* item = t->out + tag * item_bytes;
        stamp(item, item_bytes, t->serial + tag);
        sends.emplace_back(world->send({item, item_bytes}, 1, tag)).start_in_burst();
      }
      for (auto& op : sends) co_await op;
      sends.clear();
      co_await world->receive({}, 1, 0);
    } else {
      for (int tag = count - 1; tag >= 0; --tag) {
        co_await world->receive({t->in, item_bytes}, 0, tag);
        check(t->in, item_bytes, t->serial + tag);
      }
      co_await world->send({}, 0);
    }
  }
}

task<> communicators(trial* t, long repeats) {
  while (repeats-- > 0) {
    std::vector<communicator> made(t->size);
    for (communicator& one : made) co_await onward::duplicate(*world, one);
  }
}

task<> barrier(trial* /*t*/, long repeats) {
  while (repeats-- > 0) co_await onward::barrier(*world);
}

task<> broadcast(trial* t, long repeats) {
  while (repeats-- > 0) {
    const int root = static_cast<int>(++t->serial % t->ranks);
    if (t->rank == root) stamp(t->in, t->size, t->serial);
    co_await onward::broadcast(*world, {t->in, t->size}, root);
    if (t->rank != root) check(t->in, t->size, t->serial);
  }
}

task<> allreduce(trial* t, long repeats) {
  const onward::reduction sum(onward::reduce_op::sum, onward::scalar_type::float64);
  while (repeats-- > 0) {
    ++t->serial;
    stamp_terms(t);
    co_await onward::allreduce(*world, {t->out, t->size}, {t->in, t->size}, sum);
    check_sums(t);
  }
}

task<> allgather(trial* t, long repeats) {
  while (repeats-- > 0) {
    ++t->serial;
    stamp_blocks(t, 1);
    co_await onward::allgather(*world, {t->out, t->size},
                               onward::mutable_buffer{t->in, t->size * t->ranks});
    check_blocks(t, 0);
  }
}

task<> alltoall(trial* t, long repeats) {
  const std::size_t size = t->size * t->ranks;
  while (repeats-- > 0) {
    ++t->serial;
    stamp_blocks(t, t->ranks);
    co_await onward::alltoall(*world, onward::const_buffer{t->out, size},
                              onward::mutable_buffer{t->in, size});
    check_blocks(t, t->rank);
  }
}

void overlap(trial* t, int absent) {
  const auto carry_out = [&](onward::operation&& op) {
    op.start();
    if (t->rank == absent) stay_away();
    onward::run(op);
  };
  if (t->rank == 0) {
    carry_out(world->send({t->out, t->size}, 1));
  } else {
    carry_out(world->receive({t->in, t->size}, 0, 0));
  }
}

void greatest(double* values, int count) {
  const onward::mutable_buffer data{values, count * sizeof *values};
  onward::blocking::allreduce(*world, data, data,
                              {onward::reduce_op::maximum, onward::scalar_type::float64});
}

}  // namespace

int main(int argc, char** argv) try {
  const onward::job job;
  world = &job.world();
  const interface api {
    .library = "Onward " ONWARD_VERSION, .rank = world->rank(), .ranks = world->size(),
    .greatest = greatest, .ping_pong = as_kernel<ping_pong>, .stream = as_kernel<stream>,
    .match = as_kernel<match>, .reverse = as_kernel<reverse>,
    .communicators = as_kernel<communicators>, .barrier = as_kernel<barrier>,
    .broadcast = as_kernel<broadcast>, .allreduce = as_kernel<allreduce>,
    .allgather = as_kernel<allgather>, .alltoall = as_kernel<alltoall>, .overlap = overlap,
    .more = nullptr
  };
  drive(&api, argc, argv);
} catch (const std::exception& failure) {
  std::fprintf(stderr, "onward: %s\n", failure.what());
  return 1;
}
