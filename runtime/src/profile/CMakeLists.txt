# Where the time went: each rank's record, their summary, and its three forms.
find_package(nlohmann_json REQUIRED)
add_library(onward_profile OBJECT findings.cpp json.cpp obstacle.cpp page.cpp profiler.cpp
                                  recorder.cpp summary.cpp text.cpp)
target_link_libraries(onward_profile PRIVATE onward_on_asio onward_process)
target_include_directories(onward_profile SYSTEM PRIVATE
                           $<TARGET_PROPERTY:nlohmann_json::nlohmann_json,INTERFACE_INCLUDE_DIRECTORIES>)
onward_add_part(onward_profile)
