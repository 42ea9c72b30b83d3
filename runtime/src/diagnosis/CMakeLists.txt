# Why a job is stuck: snapshots of ranks, the proof or suspicion of a deadlock, and reports.
add_library(onward_diagnosis OBJECT analysis.cpp capture.cpp deadlock_search.cpp hints.cpp
                                    process_threads.cpp report.cpp signals.cpp snapshot.cpp
                                    suspicion.cpp watchdog.cpp wording.cpp work_meter.cpp)
target_link_libraries(onward_diagnosis PRIVATE onward_on_asio onward_process)
onward_add_part(onward_diagnosis)
