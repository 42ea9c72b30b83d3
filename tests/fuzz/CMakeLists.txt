# libFuzzer comes with Clang, and finds little without AddressSanitizer.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang" OR NOT ONWARD_SANITIZE MATCHES "address")
  return()
endif()

# onward_add_fuzzer(NAME RUNS n SOURCES file... [LIBRARIES target...])
#
# Builds NAME_fuzzer.cpp, and makes a test of a short seeded run from corpus/NAME. SOURCES are the
# files under test, relative to the project: they are compiled again, to report their coverage.
# For a long run: tests/bin/NAME_fuzzer -max_total_time=600 tests/fuzz/NAME, in the build tree.
function(onward_add_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "RUNS" "SOURCES;LIBRARIES")
  list(TRANSFORM arg_SOURCES PREPEND ${PROJECT_SOURCE_DIR}/)
  add_executable(${name}_fuzzer ${name}_fuzzer.cpp ${arg_SOURCES})
  target_include_directories(${name}_fuzzer PRIVATE ${PROJECT_SOURCE_DIR}/tools/mpiexec)
  target_compile_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  target_link_libraries(${name}_fuzzer PRIVATE onward_internal ${arg_LIBRARIES})

  # libFuzzer adds its finds to the first directory, and only reads the second.
  set(corpora ${CMAKE_CURRENT_BINARY_DIR}/${name})
  file(MAKE_DIRECTORY ${corpora})
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/corpus/${name})
    list(APPEND corpora ${CMAKE_CURRENT_SOURCE_DIR}/corpus/${name})
  endif()
  add_test(NAME fuzz.${name} COMMAND ${name}_fuzzer -seed=1 -runs=${arg_RUNS} -max_len=512
                                     -len_control=0 -timeout=60 ${corpora})
  set_tests_properties(fuzz.${name} PROPERTIES TIMEOUT 300)
endfunction()

onward_add_fuzzer(host_file RUNS 4000
  SOURCES tools/mpiexec/host_file.cpp tools/mpiexec/rank_file.cpp tools/mpiexec/text_file.cpp)
onward_add_fuzzer(pmi RUNS 4000 SOURCES tools/mpiexec/pmi_server.cpp)

get_target_property(protocol_sources onward_protocol SOURCES)
list(TRANSFORM protocol_sources PREPEND runtime/src/protocol/)
onward_add_fuzzer(frame RUNS 4000 SOURCES ${protocol_sources} LIBRARIES onward_parts)

onward_add_fuzzer(tcp RUNS 5000 LIBRARIES onward_parts
  SOURCES runtime/src/process/address.cpp runtime/src/process/handshake.cpp transports/tcp/inbox.cpp)
