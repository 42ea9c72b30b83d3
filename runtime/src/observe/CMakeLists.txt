add_library(onward_observe OBJECT observe.cpp settings.cpp settings_table.cpp)
onward_add_part(onward_observe)
