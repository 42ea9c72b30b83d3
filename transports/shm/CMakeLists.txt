add_library(onward_shm OBJECT attach.cpp block_allocator.cpp doorbell.cpp link.cpp segment.cpp
                              shm_transport.cpp)
target_include_directories(onward_shm PUBLIC ..)
onward_add_part(onward_shm)
# Pairing up scalar loads and stores only stalls the hot path; see loaded_alone.
target_compile_options(onward_shm PRIVATE -fno-tree-slp-vectorize)
