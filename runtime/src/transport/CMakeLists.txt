add_library(onward_transport OBJECT network.cpp)
onward_add_part(onward_transport)
