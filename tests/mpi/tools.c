/* The tool interface shows the settings that the runtime uses, and the paths that it takes. */
#include "check.h"

static unsigned long long sum_of(MPI_T_pvar_session session, const MPI_T_pvar_handle* handles,
                                 int count) {
  unsigned long long sum = 0, value = 0;
  for (int i = 0; i < count; ++i, sum += value)
    CHECK_EQ(MPI_T_pvar_read(session, handles[i], &value), MPI_SUCCESS);
  return sum;
}

static void take_counted_paths(void) {
  for (int i = 0; i < 20; ++i)
    MPI_Allreduce(MPI_IN_PLACE, &(int){1}, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}

static void counters(void) {
  MPI_T_pvar_session session;
  int count = 0, elements = 0;
  MPI_T_pvar_get_num(&count);
  MPI_T_pvar_handle handles[count];
  MPI_T_pvar_session_create(&session);
  for (int i = 0; i < count; ++i) {
    char name[128];
    int length = sizeof name, variable_class = -1, index = -1;
    MPI_T_pvar_get_info(i, name, &length, NULL, &variable_class, NULL, NULL, NULL, NULL, NULL, NULL,
                        NULL, NULL);
    MPI_T_pvar_get_index(name, variable_class, &index);
    CHECK(index == i && length == (int)strlen(name) + 1);
    MPI_T_pvar_handle_alloc(session, i, NULL, &handles[i], &elements);
  }
  take_counted_paths();
  CHECK_EQ(sum_of(session, handles, count), 0);
  MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES);
  take_counted_paths();
  MPI_T_pvar_stop(session, MPI_T_PVAR_ALL_HANDLES);
  const unsigned long long counted = sum_of(session, handles, count);
  take_counted_paths();
  CHECK(counted >= 20 && sum_of(session, handles, count) == counted);
  MPI_T_pvar_reset(session, MPI_T_PVAR_ALL_HANDLES);
  MPI_T_pvar_write(session, handles[0], &counted);
  CHECK_EQ(sum_of(session, handles, count), counted);

  MPI_T_pvar_session freed = session;
  MPI_T_pvar_session_free(&session);
  CHECK_EQ(MPI_T_pvar_start(freed, handles[0]), MPI_T_ERR_INVALID_SESSION);
  CHECK_EQ(MPI_T_category_get_info(1, NULL, NULL, NULL, NULL, NULL, &elements, NULL), MPI_SUCCESS);
  CHECK_EQ(elements, count);
}

int main(void) {
  int provided = 0, index = 0, count = 0;
  MPI_T_cvar_handle transports;
  const int uninitialised = MPI_T_cvar_get_num(&count);
  MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
  MPI_T_cvar_get_index("ONWARD_TRANSPORTS", &index);
  MPI_T_cvar_handle_alloc(index, NULL, &transports, &count);
  const int good = MPI_T_cvar_write(transports, "tcp");
  const int bad = MPI_T_cvar_write(transports, "pigeon");
  test_begin();
  CHECK(uninitialised == MPI_T_ERR_NOT_INITIALIZED && good == MPI_SUCCESS &&
        bad == MPI_T_ERR_INVALID);

  char value[count];
  MPI_Comm sharing;
  MPI_T_cvar_read(transports, value);
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &sharing);
  MPI_Comm_size(sharing, &count);
  CHECK(strcmp(value, "tcp") == 0 && count == 1);
  CHECK_EQ(MPI_T_cvar_write(transports, "shm"), MPI_T_ERR_CVAR_SET_NOT_NOW);
  CHECK_EQ(MPI_T_cvar_get_index("ONWARD_NOTHING", &index), MPI_T_ERR_INVALID_NAME);
  MPI_Comm_free(&sharing);
  MPI_T_cvar_handle_free(&transports);

  counters();
  MPI_T_event_get_num(&count);
  CHECK(count == 0 && MPI_T_source_get_timestamp(0, &(MPI_Count){0}) == MPI_T_ERR_INVALID_INDEX);
  CHECK_EQ(MPI_T_finalize(), MPI_SUCCESS);
  return test_end();
}
