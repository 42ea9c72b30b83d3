set(run_ranks ${PROJECT_BINARY_DIR}/bin/mpiexec -n)

# A unity build makes GCC take these sources for headers, and warn about their coroutines' lambdas.
if(CMAKE_UNITY_BUILD)
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endif()

# Unoptimised in every build: that is where coroutines overflow stacks and outlive temporaries.
add_executable(native_test main.cpp asio_test.cpp collectives_test.cpp combine_test.cpp
                           groups_test.cpp messages_test.cpp scope_test.cpp)
target_link_libraries(native_test PRIVATE onward GTest::gtest Threads::Threads)
target_compile_options(native_test PRIVATE -O0)
add_dependencies(threads_tests native_test mpiexec)

function(add_native_test name ranks settings)
  add_test(NAME native.${name} COMMAND ${run_ranks} ${ranks} $<TARGET_FILE:native_test>
                                       --gtest_brief=1 ${ARGN})
  set_tests_properties(native.${name} PROPERTIES ENVIRONMENT "${settings}" TIMEOUT 200)
endfunction()
add_native_test(alone 1 "")
add_native_test(shm 3 ONWARD_TRANSPORTS=shm --gtest_filter=-*million*)
add_native_test(tcp 2 ONWARD_TRANSPORTS=tcp --gtest_filter=-*million*)
add_native_test(no_progress_thread 2 ONWARD_BACKGROUND_PROGRESS=0 --gtest_filter=-*million*)
set_tests_properties(native.shm PROPERTIES LABELS threads)

add_executable(native_waiting waiting.cpp)
target_link_libraries(native_waiting PRIVATE onward)
add_test(NAME native.quota COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/quota ${run_ranks} 2
                                   $<TARGET_FILE:native_waiting>)
set_tests_properties(native.quota PROPERTIES SKIP_RETURN_CODE 77)

add_subdirectory(${PROJECT_SOURCE_DIR}/examples examples)
get_directory_property(examples DIRECTORY ${PROJECT_SOURCE_DIR}/examples BUILDSYSTEM_TARGETS)
foreach(name IN LISTS examples)
  add_test(NAME examples.${name} COMMAND ${run_ranks} 4 $<TARGET_FILE:${name}>)
endforeach()

# The C++ blocks of a page of the manual, in order, make one program.
foreach(page README docs/tutorial docs/api)
  cmake_path(GET page FILENAME name)
  add_custom_command(OUTPUT ${name}.cpp DEPENDS ${PROJECT_SOURCE_DIR}/${page}.md
                     COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/code-of ${PROJECT_SOURCE_DIR}/${page}.md
                             ${name}.cpp)
  add_executable(manual_${name} ${name}.cpp)
  set_target_properties(manual_${name} PROPERTIES UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)
  target_link_libraries(manual_${name} PRIVATE onward Threads::Threads)
  target_compile_options(manual_${name} PRIVATE -O0)
  add_test(NAME manual.${name} COMMAND ${run_ranks} 4 $<TARGET_FILE:manual_${name}>)
endforeach()

# Both use this build's compiler.
foreach(check headers-alone misuse)
  add_test(NAME native.${check} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${check} ${CMAKE_CXX_COMPILER}
                                        ${PROJECT_SOURCE_DIR}/runtime/include)
  set_tests_properties(native.${check} PROPERTIES TIMEOUT 300)
endforeach()
set_tests_properties(native.headers-alone PROPERTIES LABELS slow)
