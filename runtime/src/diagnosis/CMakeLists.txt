# Why a job is stuck: snapshots of ranks, the proof of a deadlock, and its report.
add_library(onward_diagnosis OBJECT analysis.cpp capture.cpp control_socket.cpp hints.cpp
                                    report.cpp watchdog.cpp wording.cpp)
target_link_libraries(onward_diagnosis PRIVATE onward_process)
onward_add_part(onward_diagnosis)

# Apart, so that Asio reaches one file. Its symbols stay hidden from a program's own copy.
add_library(onward_control_plane OBJECT control_plane.cpp)
target_compile_definitions(onward_control_plane PRIVATE ASIO_HAS_CO_AWAIT ASIO_HAS_STD_COROUTINE
                                                        ASIO_DISABLE_VISIBILITY)
onward_add_part(onward_control_plane)

# None of this is hot, and it is mapped into every rank.
target_compile_options(onward_diagnosis PRIVATE $<$<NOT:$<CONFIG:Debug>>:-Os>)
target_compile_options(onward_control_plane PRIVATE $<$<NOT:$<CONFIG:Debug>>:-Os>)
