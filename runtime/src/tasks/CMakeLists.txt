add_library(onward_tasks OBJECT group.cpp loop_link.cpp scope.cpp stop_wait.cpp task.cpp timer.cpp)
onward_add_part(onward_tasks)
