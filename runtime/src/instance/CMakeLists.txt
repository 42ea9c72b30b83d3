add_library(onward_instance OBJECT connections.cpp job.cpp meeting.cpp other_jobs.cpp port.cpp
                                   survey.cpp transport_set.cpp)
target_link_libraries(onward_instance PRIVATE PkgConfig::SODIUM)
onward_add_part(onward_instance)
