# mpiexec --check: each rank's recorder, and the referee that compares their journals.
add_library(onward_check OBJECT accesses.cpp buffers.cpp call.cpp checker.cpp claims.cpp
                                collectives.cpp findings.cpp journal.cpp messages.cpp recorder.cpp
                                referee.cpp replay.cpp signatures.cpp windows.cpp)
target_link_libraries(onward_check PRIVATE onward_on_asio onward_process)
onward_add_part(onward_check)
