add_library(onward_shm OBJECT attach.cpp doorbell.cpp segment.cpp shm_transport.cpp)
target_include_directories(onward_shm PUBLIC ..)
onward_add_part(onward_shm)
