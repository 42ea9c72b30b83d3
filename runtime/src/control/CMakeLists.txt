# What a file that uses Asio compiles with. Its symbols stay hidden from a program's own copy. None
# of this is hot, and it is mapped into every rank.
add_library(onward_on_asio INTERFACE)
target_compile_definitions(onward_on_asio INTERFACE ASIO_HAS_CO_AWAIT ASIO_HAS_STD_COROUTINE
                                                    ASIO_DISABLE_VISIBILITY)
target_compile_options(onward_on_asio INTERFACE $<$<NOT:$<CONFIG:Debug>>:-Os>)

add_library(onward_control OBJECT calls.cpp control_plane.cpp control_socket.cpp liveness.cpp
                                  parent_only.cpp)
target_link_libraries(onward_control PRIVATE onward_on_asio onward_process)
onward_add_part(onward_control)
