"""Both ranks receive first. The idle thread is what a BLAS under numpy has on a host with cores."""
import threading

import numpy
from mpi4py import MPI


def exchange(comm):
    comm.Recv(numpy.empty(4), source=1 - comm.rank)  # [receive]


threading.Thread(target=threading.Event().wait, daemon=True).start()
exchange(MPI.COMM_WORLD)  # [exchange]
