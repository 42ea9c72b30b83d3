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

/* Onward raises no events. The standard allows that, and says what each call then returns. */
static void no_events(void) {
  int events = -1, sources = -1, count = -1;
  MPI_Count ticks = 0;
  MPI_Info info;
  MPI_T_event_registration registration = NULL;
  MPI_T_event_instance instance = NULL;
  CHECK(MPI_T_event_get_num(&events) == MPI_SUCCESS && events == 0);
  CHECK(MPI_T_source_get_num(&sources) == MPI_SUCCESS && sources == 0);
  CHECK(MPI_T_category_get_num_events(0, &count) == MPI_SUCCESS && count == 0);
  CHECK_EQ(MPI_T_category_get_events(0, 0, NULL), MPI_SUCCESS);
  CHECK_EQ(MPI_T_event_get_index("any", &count), MPI_T_ERR_INVALID_NAME);

  const int by_index[] = {
      MPI_T_category_get_num_events(-1, &count),
      MPI_T_category_get_events(-1, 0, NULL),
      MPI_T_event_get_info(0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
      MPI_T_event_handle_alloc(0, NULL, MPI_INFO_NULL, &registration),
      MPI_T_source_get_info(0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
      MPI_T_source_get_timestamp(0, &ticks)};
  for (size_t i = 0; i < sizeof by_index / sizeof(int); ++i)
    CHECK_EQ(by_index[i], MPI_T_ERR_INVALID_INDEX);

  const MPI_T_cb_safety safety = MPI_T_CB_REQUIRE_NONE;
  const int by_handle[] = {
      MPI_T_event_handle_set_info(registration, MPI_INFO_NULL),
      MPI_T_event_handle_get_info(registration, &info),
      MPI_T_event_register_callback(registration, safety, MPI_INFO_NULL, NULL, NULL),
      MPI_T_event_callback_set_info(registration, safety, MPI_INFO_NULL),
      MPI_T_event_callback_get_info(registration, safety, &info),
      MPI_T_event_set_dropped_handler(registration, NULL),
      MPI_T_event_handle_free(registration, NULL, NULL),
      MPI_T_event_read(instance, 0, &count),
      MPI_T_event_copy(instance, &count),
      MPI_T_event_get_timestamp(instance, &ticks),
      MPI_T_event_get_source(instance, &count)};
  for (size_t i = 0; i < sizeof by_handle / sizeof(int); ++i)
    CHECK_EQ(by_handle[i], MPI_T_ERR_INVALID_HANDLE);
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
  MPI_T_cvar_handle check;
  MPI_T_cvar_get_index("ONWARD_CHECK", &index);
  MPI_T_cvar_handle_alloc(index, NULL, &check, &count);
  char checking[count];
  MPI_T_cvar_read(check, checking);
  CHECK_EQ(MPI_T_cvar_write(check, checking[0] == '1' ? "0" : "1"), MPI_T_ERR_CVAR_SET_NEVER);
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
  no_events();
  CHECK_EQ(MPI_T_finalize(), MPI_SUCCESS);
  CHECK_EQ(MPI_T_event_get_index("any", &count), MPI_T_ERR_NOT_INITIALIZED);
  return test_end();
}
