add_library(onward_support OBJECT error.cpp notes.cpp settings.cpp settings_table.cpp threads.cpp)
onward_add_part(onward_support)
