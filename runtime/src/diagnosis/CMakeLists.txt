# Why a job is stuck: snapshots of ranks, the proof of a deadlock, and its report.
add_library(onward_diagnosis OBJECT analysis.cpp capture.cpp deadlock_search.cpp hints.cpp
                                    report.cpp watchdog.cpp wording.cpp)
target_link_libraries(onward_diagnosis PRIVATE onward_on_asio onward_process)
onward_add_part(onward_diagnosis)
