/* Start and end, attributes, info objects, error handlers and codes, memory, handles as numbers. */
#include <stdint.h>

#include "check.h"

static int deleted[8];
static int deletions;

static int copy_plus_one(MPI_Comm comm, int key, void* extra, void* value, void* copy, int* flag) {
  (void)key;
  CHECK(comm == MPI_COMM_WORLD && extra == deleted);
  *(void**)copy = (char*)value + 1;
  *flag = 1;
  return MPI_SUCCESS;
}

static int record_deletion(MPI_Comm comm, int key, void* value, void* extra) {
  int size = 0;
  (void)key, (void)extra;
  MPI_Comm_size(comm, &size); /* It must still be usable. */
  deleted[deletions++] = (int)(intptr_t)value;
  return MPI_SUCCESS;
}

static intptr_t attribute(MPI_Comm comm, int key) {
  void* value = NULL;
  int found = 0;
  MPI_Comm_get_attr(comm, key, &value, &found);
  return found ? (intptr_t)value : -1;
}

static void attributes(void) {
  int counted, shared, private, found = 0;
  void* value = NULL;
  MPI_Comm copy;
  MPI_Datatype type, type_copy;
  CHECK(*(int*)attribute(MPI_COMM_WORLD, MPI_TAG_UB) >= 32767);

  MPI_Comm_create_keyval(copy_plus_one, record_deletion, &counted, deleted);
  MPI_Keyval_create(MPI_DUP_FN, MPI_NULL_DELETE_FN, &shared, NULL);
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &private, NULL);
  MPI_Comm_set_attr(MPI_COMM_WORLD, counted, (void*)10);
  MPI_Comm_set_attr(MPI_COMM_WORLD, counted, (void*)20);
  MPI_Attr_put(MPI_COMM_WORLD, shared, (void*)30);
  MPI_Comm_set_attr(MPI_COMM_WORLD, private, (void*)40);
  MPI_Comm_dup(MPI_COMM_WORLD, &copy);
  CHECK_EQ(attribute(copy, counted), 21);
  CHECK_EQ(attribute(copy, shared), 30);
  CHECK_EQ(attribute(copy, private), -1);
  MPI_Comm_delete_attr(MPI_COMM_WORLD, counted);
  CHECK_EQ(attribute(MPI_COMM_WORLD, counted), -1);
  MPI_Comm_free_keyval(&counted);
  CHECK_EQ(counted, MPI_KEYVAL_INVALID);
  MPI_Comm_free(&copy); /* The freed key's callback still runs. */
  CHECK(deletions == 3 && deleted[0] == 10 && deleted[1] == 20 && deleted[2] == 21);

  MPI_Type_create_keyval(MPI_TYPE_DUP_FN, MPI_TYPE_NULL_DELETE_FN, &counted, NULL);
  MPI_Type_contiguous(2, MPI_INT, &type);
  MPI_Type_set_attr(type, counted, &found);
  MPI_Type_dup(type, &type_copy);
  MPI_Type_get_attr(type_copy, counted, &value, &found);
  CHECK(found && value == &found);
  MPI_Type_free(&type);
  MPI_Type_free(&type_copy);
  MPI_Type_free_keyval(&counted);
}

static void a_freed_key_lasts_as_long_as_its_attributes(void) {
  int key;
  MPI_Comm copy;
  MPI_Comm_create_keyval(MPI_COMM_DUP_FN, record_deletion, &key, NULL);
  const int kept = key;
  MPI_Comm_set_attr(MPI_COMM_WORLD, key, (void*)50);
  MPI_Comm_free_keyval(&key);
  MPI_Comm_dup(MPI_COMM_WORLD, &copy);
  deletions = 0;
  MPI_Comm_delete_attr(MPI_COMM_WORLD, kept);
  CHECK_EQ(attribute(copy, kept), 50);
  MPI_Comm_free(&copy);
  CHECK_EQ(deletions, 2);
}

static void info_objects(void) {
  MPI_Info info, copy;
  char text[MPI_MAX_INFO_KEY];
  int count = 0, found = 0, length = 0;
  MPI_Info_create(&info);
  MPI_Info_set(info, "colour", "red");
  MPI_Info_set(info, "shape", "round");
  MPI_Info_set(info, "colour", "turquoise");
  MPI_Info_dup(info, &copy);
  MPI_Info_delete(info, "colour");
  MPI_Info_get_nkeys(info, &count);
  MPI_Info_get_nthkey(info, 0, text);
  CHECK(count == 1 && strcmp(text, "shape") == 0);
  MPI_Info_get_valuelen(info, "colour", &length, &found);
  CHECK(!found);
  MPI_Info_get(copy, "colour", 9, text, &found);
  CHECK(found && strcmp(text, "turquoise") == 0);
  length = 4;
  MPI_Info_get_string(copy, "colour", &length, text, &found);
  CHECK(found && length == 10 && strcmp(text, "tur") == 0);
  MPI_Comm_set_info(MPI_COMM_SELF, info);
  MPI_Info_free(&info);
  MPI_Info_free(&copy);
  CHECK(info == MPI_INFO_NULL);
}

static int handled_code;
static MPI_Comm handled_comm;

static void remember_error(MPI_Comm* comm, int* code, ...) {
  handled_comm = *comm;
  handled_code = *code;
}

static void error_handlers(void) {
  MPI_Errhandler mine, got;
  MPI_Comm comm, child;
  int added_class, added_code, length = 0;
  char text[MPI_MAX_ERROR_STRING];
  MPI_Comm_get_errhandler(MPI_COMM_WORLD, &got);
  CHECK(got == MPI_ERRORS_ARE_FATAL);
  MPI_Errhandler_free(&got);
  MPI_File_get_errhandler(MPI_FILE_NULL, &got);
  CHECK(got == MPI_ERRORS_RETURN);

  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_create_errhandler(remember_error, &mine);
  MPI_Comm_set_errhandler(comm, mine);
  MPI_Comm_get_errhandler(comm, &got);
  CHECK(got == mine);
  MPI_Errhandler_free(&got);
  MPI_Errhandler_free(&mine);
  MPI_Comm_split(comm, 0, 0, &child);
  if (on_onward()) {
    CHECK_ERROR(MPI_Send(NULL, 0, MPI_INT, world_size, 0, child), MPI_ERR_RANK);
  } else { /* MPICH may be built without checks. */
    MPI_Comm_call_errhandler(child, MPI_ERR_RANK);
  }
  CHECK(handled_comm == child && test_class_of(handled_code) == MPI_ERR_RANK);
  MPI_Comm_get_errhandler(child, &got); /* After its last handle was freed. */
  MPI_Comm_set_errhandler(comm, got);
  MPI_Errhandler_free(&got);

  MPI_Add_error_class(&added_class);
  MPI_Add_error_code(added_class, &added_code);
  MPI_Add_error_string(added_code, "the mesh is torn");
  CHECK_EQ(test_class_of(added_code), added_class);
  CHECK(*(int*)attribute(MPI_COMM_WORLD, MPI_LASTUSEDCODE) >= added_class);
  MPI_Error_string(added_code, text, &length);
  CHECK(strcmp(text, "the mesh is torn") == 0 && length == 16);
  CHECK_EQ(MPI_Comm_call_errhandler(comm, added_code), MPI_SUCCESS);
  CHECK(handled_comm == comm && handled_code == added_code);
  MPI_Comm_free(&child);
  MPI_Comm_free(&comm);
}

#ifdef MPI_ABI_VERSION
#define ROUND_TRIP(kind, handle) CHECK(MPI_##kind##_fromint(MPI_##kind##_toint(handle)) == (handle))
#else
#define ROUND_TRIP(kind, handle) CHECK(MPI_##kind##_f2c(MPI_##kind##_c2f(handle)) == (handle))
#endif

static void handles_as_numbers(void) {
  MPI_Comm comm;
  MPI_Comm_dup(MPI_COMM_SELF, &comm);
  ROUND_TRIP(Comm, comm);
  ROUND_TRIP(Comm, MPI_COMM_WORLD);
  ROUND_TRIP(Comm, MPI_COMM_NULL);
  ROUND_TRIP(Type, MPI_DOUBLE_INT);
  ROUND_TRIP(Op, MPI_SUM);
  ROUND_TRIP(File, MPI_FILE_NULL);
  ROUND_TRIP(Request, MPI_REQUEST_NULL);
  MPI_Comm_free(&comm);
}

static void surroundings(void) {
  char name[MPI_MAX_PROCESSOR_NAME];
  char* memory = NULL;
  int number = 0;
  const double before = MPI_Wtime();
  MPI_Get_processor_name(name, &number);
  CHECK(number > 0 && number == (int)strlen(name));
  MPI_Is_thread_main(&number);
  CHECK(number);
  MPI_Query_thread(&number);
  CHECK(number >= MPI_THREAD_FUNNELED);
  MPI_Alloc_mem(10000, MPI_INFO_NULL, &memory);
  memset(memory, 1, 10000);
  MPI_Free_mem(memory);
  CHECK(MPI_Wtime() > before && MPI_Wtick() > 0 && MPI_Wtick() < 0.1);
}

int main(void) {
  int flag = 1, key;
  MPI_Initialized(&flag);
  CHECK(!flag);
  test_begin_at_level(MPI_THREAD_FUNNELED);
  attributes();
  a_freed_key_lasts_as_long_as_its_attributes();
  info_objects();
  error_handlers();
  handles_as_numbers();
  surroundings();

  /* MPI_Finalize deletes the attributes of MPI_COMM_SELF first, the newest before the others. */
  deletions = 0;
  for (intptr_t i = 1; i <= 2; ++i) {
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, record_deletion, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, (void*)i);
    MPI_Comm_free_keyval(&key);
  }
  MPI_Finalized(&flag);
  CHECK(!flag);
  MPI_Errhandler handlers[2];
  MPI_Comm_create_errhandler(remember_error, &handlers[0]);
  MPI_Comm_get_errhandler(MPI_COMM_WORLD, &handlers[1]);
  test_end();
  for (int i = 0; i < 2 && on_onward(); ++i) { /* The standard allows it; MPICH 5.0 does not. */
    MPI_Errhandler_free(&handlers[i]);
    CHECK(handlers[i] == MPI_ERRHANDLER_NULL);
  }
  CHECK(deletions == 2 && deleted[0] == 2 && deleted[1] == 1);
  MPI_Finalized(&flag);
  CHECK(flag);
  MPI_Initialized(&flag);
  CHECK(flag);
  return 0;
}
