# One suite, on the native API, for every transport.
add_executable(transport_suite suite/suite.cpp suite/completion.cpp suite/faults.cpp
                               suite/load.cpp suite/messages.cpp suite/processes.cpp
                               suite/sockets.cpp suite/windows.cpp)
target_link_libraries(transport_suite PRIVATE onward Threads::Threads)
if(ONWARD_SANITIZE)
  target_compile_definitions(transport_suite PRIVATE SUITE_SANITIZED)
endif()

add_dependencies(threads_tests transport_suite mpiexec)

set(run_suite ${CMAKE_CURRENT_SOURCE_DIR}/run-suite ${PROJECT_BINARY_DIR}/bin/mpiexec
              $<TARGET_FILE:transport_suite>)

function(add_transport_suite name settings)
  set(threaded "^(threads|background_progress)$")
  add_test(NAME transports.${name} COMMAND ${run_suite} . "^(large|net|shm)_|${threaded}")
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

add_executable(shm_test shm/attach_test.cpp shm/blocks_test.cpp shm/bulk_test.cpp
                        shm/parts_test.cpp)
target_link_libraries(shm_test PRIVATE onward_parts GTest::gmock GTest::gtest_main)
add_test(NAME transports.shm_parts COMMAND shm_test)
set_tests_properties(transports.shm_parts PROPERTIES TIMEOUT 120)

add_executable(delay_line tcp/delay_line.cpp)
add_executable(refusing refusing.cpp)

# The scenarios of one test run at once.
function(add_network_test name io labels)
  add_test(NAME transports.network.${name}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tcp/network-faults ${PROJECT_BINARY_DIR} ${ARGN})
  set_tests_properties(transports.network.${name} PROPERTIES
    ENVIRONMENT ONWARD_TCP_IO=${io} LABELS "${labels}" SKIP_RETURN_CODE 77 TIMEOUT 300)
endfunction()

foreach(io epoll uring)
  add_network_test(hosts_${io} ${io} "" mixed ipv6 awkward_addresses connection_lost)
  add_network_test(faults_${io} ${io} slow loss delay unreachable stopped_rank
                   cut_idle cut_sending cut_receiver_full)
endforeach()
add_network_test(refusals auto slow io_uring_refused few_descriptors bad_settings)
add_network_test(footprint auto slow footprint)

foreach(scenario attach_is_used attach_refused attach_half_refused attach_recalled attach_in_pieces
                 no_membarrier own_namespaces tiny_dev_shm killed_at_start one_core few_descriptors
                 tight_limits blocks_are_reused settings windows_by_attach windows_half_refused)
  add_test(NAME transports.host.${scenario}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/shm/host-faults ${PROJECT_BINARY_DIR} ${scenario})
  set_tests_properties(transports.host.${scenario} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
endforeach()
# Sanitizers need the very things that these take away, or make them slow.
set_tests_properties(transports.host.attach_in_pieces transports.host.own_namespaces
                     transports.host.tight_limits PROPERTIES LABELS slow)
