add_library(onward_support OBJECT settings_table.cpp)
onward_add_part(onward_support)
