add_library(onward_instance OBJECT job.cpp survey.cpp)
onward_add_part(onward_instance)
