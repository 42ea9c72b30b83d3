add_library(onward_one_sided OBJECT clerk.cpp epochs.cpp host_route.cpp origin.cpp rdma.cpp
                                    rdma_lock.cpp rdma_update.cpp target.cpp window.cpp)
onward_add_part(onward_one_sided)
# In a unity build, GCC warns of file-local types in the coroutine frames that it makes itself.
target_compile_options(onward_one_sided PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
