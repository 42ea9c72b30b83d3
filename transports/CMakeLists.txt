add_subdirectory(verbs)
add_subdirectory(tcp)
add_subdirectory(shm)

add_library(onward_select OBJECT select.cpp)
target_include_directories(onward_select PUBLIC .)
onward_add_part(onward_select)
