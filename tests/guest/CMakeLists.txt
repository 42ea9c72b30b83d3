add_executable(real_pages real_pages.cpp)
target_link_libraries(real_pages PRIVATE onward)

# The guest may write under its working directory, so it gets an empty one.
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/scratch)

function(add_guest_test name driver)
  add_test(NAME guest.${name} WORKING_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/scratch
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/rdma-guest --driver ${driver} --timeout 900 --
                   env "SUITE_EXCEPT=${too_slow}|${pinned_anyway}" PEERS_DIRECTORY=${ONWARD_MPI_PEERS}
                   ${CMAKE_CURRENT_SOURCE_DIR}/check-adapter ${PROJECT_BINARY_DIR} ${ARGN})
  set_tests_properties(guest.${name} PROPERTIES LABELS guest TIMEOUT 1200 SKIP_RETURN_CODE 77)
endfunction()

# These cases of the suite move too much for an emulated processor. The fake device runs them.
set(too_slow "flood|reverse_|sends_before|all_to_all_16|window_batches")
# The guest's kernel pins a closed page for sending, so the data arrives and nothing faults.
set(pinned_anyway bad_send_buffer)

add_guest_test(rxe rxe suite stopped pages cramped fallback)
add_guest_test(siw siw suite pages)
if(NOT ONWARD_SANITIZE)
  add_guest_test(imb rxe imb rma)
endif()

if(TARGET ofi_test)
  # The flood runs here, since the provider's buffers count towards its bound. Cases that ask nothing
  # more of the provider make room for it; tests/ofi runs them on ofi_rxm over TCP.
  string(REPLACE "flood|" "" too_slow "${too_slow}")
  string(APPEND too_slow "|move_after|matched_passes|too_many|cancel_race|pages_open|bad_receive"
                         "|window_(lone_put|atomics|locks|update_order)")
  add_guest_test(ofi rxe ofi)
endif()
