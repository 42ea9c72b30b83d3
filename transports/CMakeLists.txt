add_subdirectory(verbs)
add_subdirectory(ofi)
add_subdirectory(tcp)
add_subdirectory(shm)

add_library(onward_providers OBJECT providers.cpp)
target_include_directories(onward_providers PUBLIC .)
onward_add_part(onward_providers)
