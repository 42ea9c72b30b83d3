// The cases of mpi_cases.c, through Onward's C++ interface.

#include <vector>

#include <onward/collectives.hpp>
#include <onward/job.hpp>

#include "driver.h"

namespace {

using onward::communicator;

const communicator* world;

void finish(onward::operation&& op) {
  op.wait();
  if (op.failed()) throw op.error();
}

template <class Operation>
void finish_all(std::vector<Operation>& pending) {
  for (Operation& op : pending) finish(std::move(op));
  pending.clear();
}

void ping_pong(trial* t, long repeats) {
  const int peer = 1 - t->rank;
  for (long i = 0; i < 2 * repeats; ++i) {
    ++t->serial;
    if (i % 2 == t->rank) {
      stamp(t->out, t->size, t->serial);
      finish(world->send({t->out, t->size}, peer));
    } else {
      finish(world->receive({t->in, t->size}, peer, 0));
      check(t->in, t->size, t->serial);
    }
  }
}

void stream(trial* t, long repeats) {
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
      finish_all(sends);
      finish(world->receive({}, 1, 0));
    } else {
      for (int i = 0; i < stream_window; ++i) {
        receives.emplace_back(world->receive({t->in + i * step, t->size}, 0, 0)).start();
      }
      finish_all(receives);
      for (int i = 0; i < stream_window; ++i) check(t->in + i * step, t->size, t->serial + i);
      finish(world->send({}, 0));
    }
  }
}

void match(trial* t, long repeats) {
  const int count = static_cast<int>(t->size);
  std::vector<onward::receive_operation> receives;
  receives.reserve(t->size);
  while (repeats-- > 0) {
    ++t->serial;
    if (t->rank == 0) {
      finish(world->receive({}, 1, 0));
      for (int tag = count - 1; tag >= 0; --tag) {
        stamp(t->out, item_bytes, t->serial + tag);
        finish(world->send({t->out, item_bytes}, 1, tag));
      }
    } else {
      for (int tag = 0; tag < count; ++tag) {
        receives.emplace_back(world->receive({t->in + tag * item_bytes, item_bytes}, 0, tag))
            .start();
      }
      finish(world->send({}, 0));
      finish_all(receives);
      for (int i = 0; i < count; ++i) check(t->in + i * item_bytes, item_bytes, t->serial + i);
    }
  }
}

void reverse(trial* t, long repeats) {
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
      finish_all(sends);
      finish(world->receive({}, 1, 0));
    } else {
      for (int tag = count - 1; tag >= 0; --tag) {
        finish(world->receive({t->in, item_bytes}, 0, tag));
        check(t->in, item_bytes, t->serial + tag);
      }
      finish(world->send({}, 0));
    }
  }
}

void communicators(trial* t, long repeats) {
  while (repeats-- > 0) {
    std::vector<communicator> made(t->size);
    for (communicator& one : made) finish(onward::duplicate(*world, one));
  }
}

void barrier(trial* /*t*/, long repeats) {
  while (repeats-- > 0) finish(onward::barrier(*world));
}

void broadcast(trial* t, long repeats) {
  while (repeats-- > 0) {
    const int root = static_cast<int>(++t->serial % t->ranks);
    if (t->rank == root) stamp(t->in, t->size, t->serial);
    finish(onward::broadcast(*world, {t->in, t->size}, root));
    if (t->rank != root) check(t->in, t->size, t->serial);
  }
}

void allreduce(trial* t, long repeats) {
  const onward::reduction sum(onward::reduce_op::sum, onward::scalar_type::float64);
  while (repeats-- > 0) {
    ++t->serial;
    stamp_terms(t);
    finish(onward::allreduce(*world, {t->out, t->size}, {t->in, t->size}, sum));
    check_sums(t);
  }
}

void allgather(trial* t, long repeats) {
  while (repeats-- > 0) {
    ++t->serial;
    stamp_blocks(t, 1);
    finish(onward::allgather(*world, {t->out, t->size},
                             onward::mutable_buffer{t->in, t->size * t->ranks}));
    check_blocks(t, 0);
  }
}

void alltoall(trial* t, long repeats) {
  const std::size_t size = t->size * t->ranks;
  while (repeats-- > 0) {
    ++t->serial;
    stamp_blocks(t, t->ranks);
    finish(onward::alltoall(*world, onward::const_buffer{t->out, size},
                            onward::mutable_buffer{t->in, size}));
    check_blocks(t, t->rank);
  }
}

void overlap(trial* t, int absent) {
  const auto carry_out = [&](onward::operation&& op) {
    op.start();
    if (t->rank == absent) stay_away();
    finish(std::move(op));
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

int main(int argc, char** argv) {
  const onward::job job;
  world = &job.world();
  const interface api {
    .library = "Onward " ONWARD_VERSION, .rank = world->rank(), .ranks = world->size(),
    .greatest = greatest, .ping_pong = ping_pong, .stream = stream, .match = match,
    .reverse = reverse, .communicators = communicators, .barrier = barrier, .broadcast = broadcast,
    .allreduce = allreduce, .allgather = allgather, .alltoall = alltoall, .overlap = overlap
  };
  drive(&api, argc, argv);
}
