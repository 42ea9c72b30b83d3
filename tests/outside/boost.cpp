// Boost.MPI: serialised messages, a reduction of the program's own, and an intercommunicator.
#include <cstdio>
#include <string>

#include <boost/mpi/collectives/all_reduce.hpp>
#include <boost/mpi/collectives/broadcast.hpp>
#include <boost/mpi/environment.hpp>
#include <boost/mpi/intercommunicator.hpp>
#include <boost/serialization/string.hpp>

struct sum_of_two {
  int operator()(int left, int right) const { return left + right; }
};

int main() {
  namespace mpi = boost::mpi;
  const mpi::environment environment;
  const mpi::communicator world;

  std::string text = world.rank() == 0 ? "from the root" : "";
  mpi::broadcast(world, text, 0);
  const int ranks = mpi::all_reduce(world, 1, sum_of_two());

  const bool alone = world.rank() == 0;
  const mpi::intercommunicator both(world.split(alone), 0, world, alone ? 1 : 0);
  const bool right = text == "from the root" && ranks == world.size() &&
                     both.remote_size() == (alone ? ranks - 1 : 1);
  std::puts(right ? "passed" : "FAILED");
}
