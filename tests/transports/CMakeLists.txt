# One suite, on the native API, for every transport.
add_executable(transport_suite suite/suite.cpp suite/completion.cpp suite/load.cpp
                               suite/messages.cpp suite/processes.cpp)
target_link_libraries(transport_suite PRIVATE onward Threads::Threads)
target_compile_definitions(transport_suite PRIVATE $<$<BOOL:${ONWARD_SANITIZE}>:SUITE_SANITIZED>)

set(run_suite ${CMAKE_CURRENT_SOURCE_DIR}/run-suite ${PROJECT_BINARY_DIR}/bin/mpiexec
              $<TARGET_FILE:transport_suite>)

function(add_transport_suite name settings)
  set(threaded "^(threads|background_progress)$")
  add_test(NAME transports.${name} COMMAND ${run_suite} . "^large_|${threaded}")
  add_test(NAME transports.${name}.threads COMMAND ${run_suite} ${threaded})
  add_test(NAME transports.${name}.large COMMAND ${run_suite} ^large_)
  add_test(NAME transports.${name}.exits
           COMMAND ${CMAKE_COMMAND} -E env SUITE_REPEAT=25 ${run_suite} staggered_exit)
  set_tests_properties(transports.${name} transports.${name}.threads transports.${name}.large
                       transports.${name}.exits PROPERTIES ENVIRONMENT "${settings}" TIMEOUT 300)
  set_tests_properties(transports.${name}.threads PROPERTIES LABELS threads)
  set_tests_properties(transports.${name}.large transports.${name}.exits PROPERTIES LABELS slow)
endfunction()

add_transport_suite(shm "ONWARD_TRANSPORTS=shm")
add_transport_suite(epoll "ONWARD_TRANSPORTS=tcp;ONWARD_TCP_IO=epoll")
add_transport_suite(uring "ONWARD_TRANSPORTS=tcp;ONWARD_TCP_IO=uring")

add_executable(tcp_test tcp/net_test.cpp tcp/stream_test.cpp)
target_link_libraries(tcp_test PRIVATE onward_parts GTest::gtest_main)
add_test(NAME transports.tcp_parts COMMAND tcp_test)
set_tests_properties(transports.tcp_parts PROPERTIES TIMEOUT 120)
