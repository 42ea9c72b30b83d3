#include "twins.h"

static int free_at_the_end(MPI_Comm self, int key, void* comm, void* state) {
  (void)self, (void)key, (void)state;
  return MPI_Comm_free(comm);
}

static void run_cases(void) {
  MPI_Comm comm;
  MPI_Group group;
  MPI_Datatype type, kind;
  MPI_Info info;
  MPI_Win window;
  MPI_Request request;
  MPI_Comm_dup(WORLD, &comm);                                /* <a> */
  MPI_Comm_group(WORLD, &group);                             /* <b> */
  MPI_Type_contiguous(2, MPI_INT, &type);                    /* <c> */
  MPI_Info_create(&info);                                    /* <d> */
  MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &window);     /* <e> */
  MPI_Send_init(NULL, 0, MPI_INT, next, 0, WORLD, &request); /* <f> */
  if (!wrong) {
    MPI_Comm_free(&comm);
    MPI_Group_free(&group);
    MPI_Type_free(&type);
    MPI_Info_free(&info);
    MPI_Win_free(&window);
    MPI_Request_free(&request);
  }

  /* None of these is for the program to free, or it does so from within MPI_Finalize. */
  static MPI_Comm kept[2];
  static int round;
  int key;
  MPI_Type_create_f90_integer(9, &kind);
  MPI_Comm_split(WORLD, MPI_UNDEFINED, 0, &comm);
  MPI_Comm_dup(WORLD, &kept[round]);
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, free_at_the_end, &key, NULL);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, &kept[round++]);
}
