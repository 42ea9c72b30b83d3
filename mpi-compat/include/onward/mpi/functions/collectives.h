/* Collective communication. */

ONWARD_MPI_DECLARE(Barrier, (MPI_Comm comm));
ONWARD_MPI_DECLARE(Ibarrier, (MPI_Comm comm, MPI_Request* request));
ONWARD_MPI_DECLARE(Bcast, (void* buffer, int count, MPI_Datatype type, int root, MPI_Comm comm));
ONWARD_MPI_DECLARE(Ibcast, (void* buffer, int count, MPI_Datatype type, int root, MPI_Comm comm,
                            MPI_Request* request));
ONWARD_MPI_DECLARE(Gather, (const void* send, int send_count, MPI_Datatype send_type, void* receive,
                            int receive_count, MPI_Datatype receive_type, int root, MPI_Comm comm));
ONWARD_MPI_DECLARE(Igather, (const void* send, int send_count, MPI_Datatype send_type,
                             void* receive, int receive_count, MPI_Datatype receive_type, int root,
                             MPI_Comm comm, MPI_Request* request));
ONWARD_MPI_DECLARE(Gatherv,
                   (const void* send, int send_count, MPI_Datatype send_type, void* receive,
                    const int receive_counts[], const int receive_displacements[],
                    MPI_Datatype receive_type, int root, MPI_Comm comm));
ONWARD_MPI_DECLARE(Igatherv,
                   (const void* send, int send_count, MPI_Datatype send_type, void* receive,
                    const int receive_counts[], const int receive_displacements[],
                    MPI_Datatype receive_type, int root, MPI_Comm comm, MPI_Request* request));
ONWARD_MPI_DECLARE(Scatter,
                   (const void* send, int send_count, MPI_Datatype send_type, void* receive,
                    int receive_count, MPI_Datatype receive_type, int root, MPI_Comm comm));
ONWARD_MPI_DECLARE(Iscatter, (const void* send, int send_count, MPI_Datatype send_type,
                              void* receive, int receive_count, MPI_Datatype receive_type, int root,
                              MPI_Comm comm, MPI_Request* request));
ONWARD_MPI_DECLARE(Scatterv,
                   (const void* send, const int send_counts[], const int send_displacements[],
                    MPI_Datatype send_type, void* receive, int receive_count,
                    MPI_Datatype receive_type, int root, MPI_Comm comm));
ONWARD_MPI_DECLARE(Iscatterv,
                   (const void* send, const int send_counts[], const int send_displacements[],
                    MPI_Datatype send_type, void* receive, int receive_count,
                    MPI_Datatype receive_type, int root, MPI_Comm comm, MPI_Request* request));
ONWARD_MPI_DECLARE(Allgather,
                   (const void* send, int send_count, MPI_Datatype send_type, void* receive,
                    int receive_count, MPI_Datatype receive_type, MPI_Comm comm));
ONWARD_MPI_DECLARE(Iallgather, (const void* send, int send_count, MPI_Datatype send_type,
                                void* receive, int receive_count, MPI_Datatype receive_type,
                                MPI_Comm comm, MPI_Request* request));
ONWARD_MPI_DECLARE(Allgatherv,
                   (const void* send, int send_count, MPI_Datatype send_type, void* receive,
                    const int receive_counts[], const int receive_displacements[],
                    MPI_Datatype receive_type, MPI_Comm comm));
ONWARD_MPI_DECLARE(Iallgatherv,
                   (const void* send, int send_count, MPI_Datatype send_type, void* receive,
                    const int receive_counts[], const int receive_displacements[],
                    MPI_Datatype receive_type, MPI_Comm comm, MPI_Request* request));
ONWARD_MPI_DECLARE(Alltoall,
                   (const void* send, int send_count, MPI_Datatype send_type, void* receive,
                    int receive_count, MPI_Datatype receive_type, MPI_Comm comm));
ONWARD_MPI_DECLARE(Ialltoall, (const void* send, int send_count, MPI_Datatype send_type,
                               void* receive, int receive_count, MPI_Datatype receive_type,
                               MPI_Comm comm, MPI_Request* request));
ONWARD_MPI_DECLARE(Alltoallv,
                   (const void* send, const int send_counts[], const int send_displacements[],
                    MPI_Datatype send_type, void* receive, const int receive_counts[],
                    const int receive_displacements[], MPI_Datatype receive_type, MPI_Comm comm));
ONWARD_MPI_DECLARE(Ialltoallv,
                   (const void* send, const int send_counts[], const int send_displacements[],
                    MPI_Datatype send_type, void* receive, const int receive_counts[],
                    const int receive_displacements[], MPI_Datatype receive_type, MPI_Comm comm,
                    MPI_Request* request));
ONWARD_MPI_DECLARE(Alltoallw,
                   (const void* send, const int send_counts[], const int send_displacements[],
                    const MPI_Datatype send_types[], void* receive, const int receive_counts[],
                    const int receive_displacements[], const MPI_Datatype receive_types[],
                    MPI_Comm comm));
ONWARD_MPI_DECLARE(Ialltoallw,
                   (const void* send, const int send_counts[], const int send_displacements[],
                    const MPI_Datatype send_types[], void* receive, const int receive_counts[],
                    const int receive_displacements[], const MPI_Datatype receive_types[],
                    MPI_Comm comm, MPI_Request* request));

ONWARD_MPI_DECLARE(Reduce, (const void* send, void* receive, int count, MPI_Datatype type,
                            MPI_Op op, int root, MPI_Comm comm));
ONWARD_MPI_DECLARE(Ireduce, (const void* send, void* receive, int count, MPI_Datatype type,
                             MPI_Op op, int root, MPI_Comm comm, MPI_Request* request));
ONWARD_MPI_DECLARE(Allreduce, (const void* send, void* receive, int count, MPI_Datatype type,
                               MPI_Op op, MPI_Comm comm));
ONWARD_MPI_DECLARE(Iallreduce, (const void* send, void* receive, int count, MPI_Datatype type,
                                MPI_Op op, MPI_Comm comm, MPI_Request* request));
ONWARD_MPI_DECLARE(Reduce_scatter, (const void* send, void* receive, const int counts[],
                                    MPI_Datatype type, MPI_Op op, MPI_Comm comm));
ONWARD_MPI_DECLARE(Ireduce_scatter,
                   (const void* send, void* receive, const int counts[], MPI_Datatype type,
                    MPI_Op op, MPI_Comm comm, MPI_Request* request));
ONWARD_MPI_DECLARE(Reduce_scatter_block, (const void* send, void* receive, int count,
                                          MPI_Datatype type, MPI_Op op, MPI_Comm comm));
ONWARD_MPI_DECLARE(Ireduce_scatter_block,
                   (const void* send, void* receive, int count, MPI_Datatype type, MPI_Op op,
                    MPI_Comm comm, MPI_Request* request));
ONWARD_MPI_DECLARE(Scan, (const void* send, void* receive, int count, MPI_Datatype type, MPI_Op op,
                          MPI_Comm comm));
ONWARD_MPI_DECLARE(Iscan, (const void* send, void* receive, int count, MPI_Datatype type, MPI_Op op,
                           MPI_Comm comm, MPI_Request* request));
ONWARD_MPI_DECLARE(Exscan, (const void* send, void* receive, int count, MPI_Datatype type,
                            MPI_Op op, MPI_Comm comm));
ONWARD_MPI_DECLARE(Iexscan, (const void* send, void* receive, int count, MPI_Datatype type,
                             MPI_Op op, MPI_Comm comm, MPI_Request* request));
