# Only hwloc's headers are used: its library is loaded when a job needs it.
find_path(ONWARD_HWLOC_INCLUDE_DIR hwloc.h REQUIRED)

add_library(onward_support OBJECT error.cpp notes.cpp surroundings.cpp threads.cpp)
target_include_directories(onward_support SYSTEM PRIVATE ${ONWARD_HWLOC_INCLUDE_DIR})
onward_add_part(onward_support)
