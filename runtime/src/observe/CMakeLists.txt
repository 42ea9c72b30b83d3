add_library(onward_observe OBJECT settings.cpp settings_table.cpp)
onward_add_part(onward_observe)
