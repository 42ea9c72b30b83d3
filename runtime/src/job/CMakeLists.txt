add_library(onward_job OBJECT helper_thread.cpp job.cpp survey.cpp waiter.cpp)
onward_add_part(onward_job)
