/* Files whose numbers have other sizes than in memory: external32, and one of the program's own. */
#include <unistd.h>

#include "check.h"

/* The representation "narrow" stores an int as one byte, plus `extra`. */
static int narrow_extent(MPI_Datatype type, MPI_Aint* extent, void* extra) {
  (void)extra;
  *extent = 1;
  return type == MPI_INT ? MPI_SUCCESS : MPI_ERR_TYPE;
}

static int narrow_write(void* user, MPI_Datatype type, int count, void* file, MPI_Offset at,
                        void* extra) {
  CHECK(type == MPI_INT);
  for (int i = 0; i < count; ++i) {
    if (((int*)user)[at + i] > 100) return MPI_ERR_OTHER;
    ((char*)file)[i] = (char)(((int*)user)[at + i] + *(int*)extra);
  }
  return MPI_SUCCESS;
}

static int narrow_read(void* user, MPI_Datatype type, int count, void* file, MPI_Offset at,
                       void* extra) {
  CHECK(type == MPI_INT);
  for (int i = 0; i < count; ++i) ((int*)user)[at + i] = ((char*)file)[i] - *(int*)extra;
  return MPI_SUCCESS;
}

static MPI_File open_scratch(void) {
  char name[64];
  MPI_File file;
  snprintf(name, sizeof name, "representations-%d.tmp", (int)getpid());
  CHECK_ERROR(
      MPI_File_open(MPI_COMM_SELF, name, MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                    MPI_INFO_NULL, &file),
      MPI_SUCCESS);
  return file;
}

/* Also closes the file. */
static void check_bytes(MPI_File file, const char* expected, int size) {
  char bytes[64];
  MPI_Offset length = 0;
  MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "native", MPI_INFO_NULL);
  MPI_File_get_size(file, &length);
  CHECK_EQ(length, size);
  MPI_File_read_at(file, 0, bytes, size, MPI_BYTE, MPI_STATUS_IGNORE);
  CHECK(memcmp(bytes, expected, size) == 0);
  MPI_File_close(&file);
}

static void registered(void) {
  static int bias = 'a';
  CHECK_ERROR(MPI_Register_datarep("narrow", narrow_read, narrow_write, narrow_extent, &bias),
              MPI_SUCCESS);
  CHECK_ERROR(MPI_Register_datarep("narrow", narrow_read, narrow_write, narrow_extent, &bias),
              MPI_ERR_DUP_DATAREP);
  MPI_File file = open_scratch();
  MPI_Datatype spaced;
  MPI_Aint extent = 0;
  MPI_Request request;
  MPI_Status status;
  int back[6] = {0}, count = 0;
  MPI_Type_vector(2, 1, 2, MPI_INT, &spaced);
  MPI_Type_commit(&spaced);
  CHECK_ERROR(MPI_File_set_view(file, 0, MPI_INT, spaced, "wide", MPI_INFO_NULL),
              MPI_ERR_UNSUPPORTED_DATAREP);
  MPI_File_set_view(file, 0, MPI_INT, spaced, "narrow", MPI_INFO_NULL);
  MPI_File_get_type_extent(file, spaced, &extent);
  CHECK_EQ(extent, 3);
  MPI_File_write(file, (int[]){0, 1, 2, 3}, 4, MPI_INT, MPI_STATUS_IGNORE);
  CHECK_ERROR(MPI_File_write(file, (int[]){101}, 1, MPI_INT, MPI_STATUS_IGNORE),
              MPI_ERR_CONVERSION);
  MPI_File_iread_at(file, 1, back, 6, MPI_INT, &request);
  MPI_Wait(&request, &status);
  MPI_Get_count(&status, MPI_INT, &count);
  CHECK(count == 3 && back[0] == 1 && back[2] == 3 && back[3] == 0);
  check_bytes(file, "a\0bc\0d", 6);
  MPI_Type_free(&spaced);
}

/* A long has 4 bytes there: displacements in elements shrink with it, and those in bytes do not. */
static void external32_filetypes(void) {
  MPI_Datatype part, whole;
  MPI_File file = open_scratch();
  MPI_Type_create_subarray(1, (int[]){2}, (int[]){1}, (int[]){1}, MPI_ORDER_C, MPI_LONG, &part);
  MPI_Type_create_hvector_c(2, 1, 9, part, &whole);
  MPI_Type_commit(&whole);
  CHECK_ERROR(MPI_File_set_view(file, 0, MPI_LONG, whole, "external32", MPI_INFO_NULL),
              MPI_SUCCESS);
  MPI_File_write(file, (long[]){1, 2}, 2, MPI_LONG, MPI_STATUS_IGNORE);
  check_bytes(file, "\0\0\0\0\0\0\0\1\0\0\0\0\0\0\0\0\2", 17);
  MPI_Type_free(&part);
  MPI_Type_free(&whole);
}

int main(void) {
  test_begin();
  registered();
  external32_filetypes();
  return test_end();
}
