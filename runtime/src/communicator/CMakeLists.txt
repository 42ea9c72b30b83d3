add_library(onward_communicator OBJECT communicator.cpp event.cpp partitioned.cpp failure_news.cpp table.cpp)
onward_add_part(onward_communicator)
# In a unity build, GCC warns of file-local types in the coroutine frames that it makes itself.
target_compile_options(onward_communicator PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
