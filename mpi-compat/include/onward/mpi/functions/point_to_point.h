/* Point-to-point communication, and requests. */

ONWARD_MPI_DECLARE(Send, (const void* buffer, int count, MPI_Datatype type, int destination,
                          int tag, MPI_Comm comm));
ONWARD_MPI_DECLARE(Ssend, (const void* buffer, int count, MPI_Datatype type, int destination,
                           int tag, MPI_Comm comm));
ONWARD_MPI_DECLARE(Rsend, (const void* buffer, int count, MPI_Datatype type, int destination,
                           int tag, MPI_Comm comm));
ONWARD_MPI_DECLARE(Recv, (void* buffer, int count, MPI_Datatype type, int source, int tag,
                          MPI_Comm comm, MPI_Status* status));
ONWARD_MPI_DECLARE(Isend, (const void* buffer, int count, MPI_Datatype type, int destination,
                           int tag, MPI_Comm comm, MPI_Request* request));
ONWARD_MPI_DECLARE(Issend, (const void* buffer, int count, MPI_Datatype type, int destination,
                            int tag, MPI_Comm comm, MPI_Request* request));
ONWARD_MPI_DECLARE(Irsend, (const void* buffer, int count, MPI_Datatype type, int destination,
                            int tag, MPI_Comm comm, MPI_Request* request));
ONWARD_MPI_DECLARE(Irecv, (void* buffer, int count, MPI_Datatype type, int source, int tag,
                           MPI_Comm comm, MPI_Request* request));
ONWARD_MPI_DECLARE(Sendrecv, (const void* send_buffer, int send_count, MPI_Datatype send_type,
                              int destination, int send_tag, void* receive_buffer,
                              int receive_count, MPI_Datatype receive_type, int source,
                              int receive_tag, MPI_Comm comm, MPI_Status* status));
ONWARD_MPI_DECLARE(Sendrecv_replace,
                   (void* buffer, int count, MPI_Datatype type, int destination, int send_tag,
                    int source, int receive_tag, MPI_Comm comm, MPI_Status* status));

ONWARD_MPI_DECLARE(Buffer_attach, (void* address, int size));
ONWARD_MPI_DECLARE(Buffer_detach, (void* address, int* size));
ONWARD_MPI_DECLARE(Bsend, (const void* buffer, int count, MPI_Datatype type, int destination,
                           int tag, MPI_Comm comm));
ONWARD_MPI_DECLARE(Ibsend, (const void* buffer, int count, MPI_Datatype type, int destination,
                            int tag, MPI_Comm comm, MPI_Request* request));

ONWARD_MPI_DECLARE(Send_init, (const void* buffer, int count, MPI_Datatype type, int destination,
                               int tag, MPI_Comm comm, MPI_Request* request));
ONWARD_MPI_DECLARE(Rsend_init, (const void* buffer, int count, MPI_Datatype type, int destination,
                                int tag, MPI_Comm comm, MPI_Request* request));
ONWARD_MPI_DECLARE(Ssend_init, (const void* buffer, int count, MPI_Datatype type, int destination,
                                int tag, MPI_Comm comm, MPI_Request* request));
ONWARD_MPI_DECLARE(Bsend_init, (const void* buffer, int count, MPI_Datatype type, int destination,
                                int tag, MPI_Comm comm, MPI_Request* request));
ONWARD_MPI_DECLARE(Recv_init, (void* buffer, int count, MPI_Datatype type, int source, int tag,
                               MPI_Comm comm, MPI_Request* request));

ONWARD_MPI_DECLARE(Probe, (int source, int tag, MPI_Comm comm, MPI_Status* status));
ONWARD_MPI_DECLARE(Iprobe, (int source, int tag, MPI_Comm comm, int* flag, MPI_Status* status));
ONWARD_MPI_DECLARE(Mprobe,
                   (int source, int tag, MPI_Comm comm, MPI_Message* message, MPI_Status* status));
ONWARD_MPI_DECLARE(Improbe, (int source, int tag, MPI_Comm comm, int* flag, MPI_Message* message,
                             MPI_Status* status));
ONWARD_MPI_DECLARE(Mrecv, (void* buffer, int count, MPI_Datatype type, MPI_Message* message,
                           MPI_Status* status));
ONWARD_MPI_DECLARE(Imrecv, (void* buffer, int count, MPI_Datatype type, MPI_Message* message,
                            MPI_Request* request));

ONWARD_MPI_DECLARE(Wait, (MPI_Request * request, MPI_Status* status));
ONWARD_MPI_DECLARE(Test, (MPI_Request * request, int* flag, MPI_Status* status));
ONWARD_MPI_DECLARE(Request_get_status, (MPI_Request request, int* flag, MPI_Status* status));
ONWARD_MPI_DECLARE(Waitall, (int count, MPI_Request requests[], MPI_Status* statuses));
ONWARD_MPI_DECLARE(Testall, (int count, MPI_Request requests[], int* flag, MPI_Status* statuses));
ONWARD_MPI_DECLARE(Waitany, (int count, MPI_Request requests[], int* index, MPI_Status* status));
ONWARD_MPI_DECLARE(Testany,
                   (int count, MPI_Request requests[], int* index, int* flag, MPI_Status* status));
ONWARD_MPI_DECLARE(Waitsome, (int count, MPI_Request requests[], int* finished, int indices[],
                              MPI_Status* statuses));
ONWARD_MPI_DECLARE(Testsome, (int count, MPI_Request requests[], int* finished, int indices[],
                              MPI_Status* statuses));

ONWARD_MPI_DECLARE(Start, (MPI_Request * request));
ONWARD_MPI_DECLARE(Startall, (int count, MPI_Request requests[]));
ONWARD_MPI_DECLARE(Cancel, (MPI_Request * request));
ONWARD_MPI_DECLARE(Request_free, (MPI_Request * request));
ONWARD_MPI_DECLARE(Test_cancelled, (const MPI_Status* status, int* flag));
ONWARD_MPI_DECLARE(Status_set_cancelled, (MPI_Status * status, int flag));
