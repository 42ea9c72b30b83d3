/* Process topologies, and collectives among neighbours. */

ONWARD_MPI_DECLARE(Topo_test, (MPI_Comm comm, int* kind));
ONWARD_MPI_DECLARE(Dims_create, (int nodes, int dimensions, int sizes[]));

ONWARD_MPI_DECLARE(Cart_create, (MPI_Comm comm, int dimensions, const int sizes[],
                                 const int periodic[], int reorder, MPI_Comm* grid));
ONWARD_MPI_DECLARE(Cart_map, (MPI_Comm comm, int dimensions, const int sizes[],
                              const int periodic[], int* rank));
ONWARD_MPI_DECLARE(Cart_sub, (MPI_Comm comm, const int kept[], MPI_Comm* grid));
ONWARD_MPI_DECLARE(Cartdim_get, (MPI_Comm comm, int* dimensions));
ONWARD_MPI_DECLARE(Cart_get,
                   (MPI_Comm comm, int capacity, int sizes[], int periodic[], int coordinates[]));
ONWARD_MPI_DECLARE(Cart_rank, (MPI_Comm comm, const int coordinates[], int* rank));
ONWARD_MPI_DECLARE(Cart_coords, (MPI_Comm comm, int rank, int capacity, int coordinates[]));
ONWARD_MPI_DECLARE(Cart_shift,
                   (MPI_Comm comm, int dimension, int distance, int* source, int* destination));

ONWARD_MPI_DECLARE(Graph_create, (MPI_Comm comm, int nodes, const int index[], const int edges[],
                                  int reorder, MPI_Comm* graph));
ONWARD_MPI_DECLARE(Graph_map,
                   (MPI_Comm comm, int nodes, const int index[], const int edges[], int* rank));
ONWARD_MPI_DECLARE(Graphdims_get, (MPI_Comm comm, int* nodes, int* edges));
ONWARD_MPI_DECLARE(Graph_get, (MPI_Comm comm, int index_capacity, int edge_capacity, int index[],
                               int edges[]));
ONWARD_MPI_DECLARE(Graph_neighbors_count, (MPI_Comm comm, int rank, int* count));
ONWARD_MPI_DECLARE(Graph_neighbors, (MPI_Comm comm, int rank, int capacity, int neighbours[]));

/* Weights are pointers, not arrays, or compilers warn that MPI_UNWEIGHTED has no elements. */
ONWARD_MPI_DECLARE(Dist_graph_create_adjacent,
                   (MPI_Comm comm, int in_degree, const int sources[], const int* source_weights,
                    int out_degree, const int destinations[], const int* destination_weights,
                    MPI_Info info, int reorder, MPI_Comm* graph));
ONWARD_MPI_DECLARE(Dist_graph_create,
                   (MPI_Comm comm, int count, const int sources[], const int degrees[],
                    const int destinations[], const int* weights, MPI_Info info, int reorder,
                    MPI_Comm* graph));
ONWARD_MPI_DECLARE(Dist_graph_neighbors_count,
                   (MPI_Comm comm, int* in_degree, int* out_degree, int* weighted));
ONWARD_MPI_DECLARE(Dist_graph_neighbors,
                   (MPI_Comm comm, int in_capacity, int sources[], int* source_weights,
                    int out_capacity, int destinations[], int* destination_weights));

ONWARD_MPI_DECLARE(Neighbor_allgather,
                   (const void* send, int send_count, MPI_Datatype send_type, void* receive,
                    int receive_count, MPI_Datatype receive_type, MPI_Comm comm));
ONWARD_MPI_DECLARE(Ineighbor_allgather,
                   (const void* send, int send_count, MPI_Datatype send_type, void* receive,
                    int receive_count, MPI_Datatype receive_type, MPI_Comm comm,
                    MPI_Request* request));
ONWARD_MPI_DECLARE(Neighbor_allgatherv,
                   (const void* send, int send_count, MPI_Datatype send_type, void* receive,
                    const int receive_counts[], const int receive_displacements[],
                    MPI_Datatype receive_type, MPI_Comm comm));
ONWARD_MPI_DECLARE(Ineighbor_allgatherv,
                   (const void* send, int send_count, MPI_Datatype send_type, void* receive,
                    const int receive_counts[], const int receive_displacements[],
                    MPI_Datatype receive_type, MPI_Comm comm, MPI_Request* request));
ONWARD_MPI_DECLARE(Neighbor_alltoall,
                   (const void* send, int send_count, MPI_Datatype send_type, void* receive,
                    int receive_count, MPI_Datatype receive_type, MPI_Comm comm));
ONWARD_MPI_DECLARE(Ineighbor_alltoall, (const void* send, int send_count, MPI_Datatype send_type,
                                        void* receive, int receive_count, MPI_Datatype receive_type,
                                        MPI_Comm comm, MPI_Request* request));
ONWARD_MPI_DECLARE(Neighbor_alltoallv,
                   (const void* send, const int send_counts[], const int send_displacements[],
                    MPI_Datatype send_type, void* receive, const int receive_counts[],
                    const int receive_displacements[], MPI_Datatype receive_type, MPI_Comm comm));
ONWARD_MPI_DECLARE(Ineighbor_alltoallv,
                   (const void* send, const int send_counts[], const int send_displacements[],
                    MPI_Datatype send_type, void* receive, const int receive_counts[],
                    const int receive_displacements[], MPI_Datatype receive_type, MPI_Comm comm,
                    MPI_Request* request));
ONWARD_MPI_DECLARE(Neighbor_alltoallw,
                   (const void* send, const int send_counts[], const MPI_Aint send_displacements[],
                    const MPI_Datatype send_types[], void* receive, const int receive_counts[],
                    const MPI_Aint receive_displacements[], const MPI_Datatype receive_types[],
                    MPI_Comm comm));
ONWARD_MPI_DECLARE(Ineighbor_alltoallw,
                   (const void* send, const int send_counts[], const MPI_Aint send_displacements[],
                    const MPI_Datatype send_types[], void* receive, const int receive_counts[],
                    const MPI_Aint receive_displacements[], const MPI_Datatype receive_types[],
                    MPI_Comm comm, MPI_Request* request));
