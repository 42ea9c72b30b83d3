add_library(onward_support OBJECT error.cpp notes.cpp threads.cpp)
onward_add_part(onward_support)
