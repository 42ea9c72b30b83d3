"""Uses conda-forge's Python packages for MPI. The argument names the case."""

import sys

import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD
rank, size = world.rank, world.size


def messages():
    assert world.allgather({"rank": rank}) == [{"rank": each} for each in range(size)]
    got = np.empty(100_000)
    world.Sendrecv(np.full(100_000, float(rank)), (rank + 1) % size, recvbuf=got)
    assert (got == (rank - 1) % size).all()
    world.Allreduce(MPI.IN_PLACE, got)
    assert (got == sum(range(size))).all()


def static_pool():
    from mpi4py.futures import MPIPoolExecutor
    with MPIPoolExecutor(max_workers=2) as pool:
        assert list(pool.map(pow, range(20), [2] * 20)) == [n * n for n in range(20)]
        assert pool.submit(MPI.Get_library_version).result().startswith("Onward")


def spawned_pool():
    static_pool()


def hdf5():
    import h5py
    with h5py.File("ranks.h5", "w", driver="mpio", comm=world) as file:
        data = file.create_dataset("ranks", (size, 1000), dtype="i")
        with data.collective:
            data[rank] = rank
    with h5py.File("ranks.h5", "r", driver="mpio", comm=world) as file:
        assert (file["ranks"][:].T == range(size)).all()


def netcdf():
    from netCDF4 import Dataset
    with Dataset("ranks.nc", "w", parallel=True, comm=world) as file:
        file.createDimension("rank", size)
        file.createVariable("square", "i4", ("rank",))[rank] = rank * rank
    with Dataset("ranks.nc", parallel=True, comm=world) as file:
        assert list(file["square"][:]) == [each * each for each in range(size)]


def petsc():
    """MUMPS, which is Fortran, solves -u'' = 2 with zero ends: a parabola."""
    from petsc4py import PETSc
    n = 200
    matrix = PETSc.Mat().createAIJ([n, n], nnz=3)
    rows = np.arange(*matrix.getOwnershipRange())
    for row in map(int, rows):
        for column in range(max(row - 1, 0), min(row + 2, n)):
            matrix[row, column] = 2 if column == row else -1
    matrix.assemble()
    solution, source = matrix.createVecs()
    source.set(2)
    solver = PETSc.KSP().create()
    solver.setOperators(matrix)
    solver.setType("preonly")
    solver.getPC().setType("lu")
    solver.getPC().setFactorSolverType("mumps")
    solver.solve(source, solution)
    assert np.allclose(solution.array, (rows + 1) * (n - rows))


if __name__ == "__main__":
    globals()[sys.argv[1]]()
    if rank == 0:
        print("passed")
