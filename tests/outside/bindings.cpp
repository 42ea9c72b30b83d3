// Really uses the C++ bindings that MPI 3.0 removed, with each kind of callback.
#include <mpi.h>

#include <cstdio>
#include <cstdlib>

namespace {

void check(bool holds, const char* what) {
  if (holds) return;
  std::printf("FAILED: %s\n", what);
  std::exit(1);
}

void add(const void* in, void* inout, int count, const MPI::Datatype& type) {
  check(type.Get_size() == sizeof(int), "the datatype of a reduction");
  for (int i = 0; i < count; ++i) static_cast<int*>(inout)[i] += static_cast<const int*>(in)[i];
}

#ifdef MPICH
int handled = MPI_SUCCESS;
int deleted = 0;

void note_error(MPI::Comm& comm, int* code, ...) {
  if (comm.Get_size() > 0) handled = *code;
}

int copy_next(const MPI::Comm&, int, void*, void* value, void* copy, bool& flag) {
  *static_cast<int**>(copy) = static_cast<int*>(value) + 1;
  flag = true;
  return MPI_SUCCESS;
}

int add_to_deleted(MPI::Comm&, int, void* value, void*) {
  deleted += *static_cast<int*>(value);
  return MPI_SUCCESS;
}

void handlers_and_keys(MPI::Intracomm& comm) {
  comm.Set_errhandler(MPI::Comm::Create_errhandler(note_error));
  comm.Call_errhandler(MPI_ERR_TAG);
  check(handled == MPI_ERR_TAG, "an error handler");

  static int values[] = {3, 4};
  comm.Set_attr(MPI::Comm::Create_keyval(copy_next, add_to_deleted, nullptr), values);
  comm.Dup().Free();
  check(deleted == 4, "an attribute's callbacks");
}
#endif

}  // namespace

int main(int argc, char** argv) {
  MPI::Init(argc, argv);
  MPI::Intracomm comm = MPI::COMM_WORLD.Dup();
  const int size = comm.Get_size();
  const int one_based = comm.Get_rank() + 1;

  MPI::Op op;
  op.Init(add, true);
  int sum = 0;
  comm.Allreduce(&one_based, &sum, 1, MPI::INT, op);
  check(sum == size * (size + 1) / 2, "a reduction");
  op.Free();

  MPI::Datatype pair = MPI::INT.Create_contiguous(2);
  pair.Free();
  check(pair == MPI::DATATYPE_NULL, "a freed datatype");

#ifdef MPICH
  handlers_and_keys(comm);
#endif

  comm.Set_errhandler(MPI::ERRORS_THROW_EXCEPTIONS);
  int thrown = MPI_SUCCESS;
  try {
    comm.Send(&sum, 1, MPI::INT, size, 0);
  } catch (MPI::Exception& error) {
    thrown = error.Get_error_class();
  }
#if defined(OPEN_MPI) && !OMPI_HAVE_CXX_EXCEPTION_SUPPORT
  thrown = MPI::mpi_errno;  // All that the handler does in Debian's build.
#endif
  check(thrown == MPI_ERR_RANK, "an exception");

  MPI::Finalize();
  std::puts("passed");
}
