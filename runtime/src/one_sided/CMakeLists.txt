add_library(onward_one_sided OBJECT epochs.cpp origin.cpp target.cpp window.cpp)
onward_add_part(onward_one_sided)
