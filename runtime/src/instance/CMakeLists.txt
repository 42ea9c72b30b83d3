add_library(onward_instance OBJECT job.cpp survey.cpp transport_set.cpp)
onward_add_part(onward_instance)
