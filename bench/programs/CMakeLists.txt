# `onward bench` compiles these for each peer, so they are part of the prefix.
set(mpi_sources mpi_cases.c exchanges.c collectives.c accesses.c)
set(peer_sources driver.c driver.h floors.c floors.h patterns.h ${mpi_sources})
foreach(file IN LISTS peer_sources)
  configure_file(${file} ${PROJECT_BINARY_DIR}/share/onward/bench/${file} COPYONLY)
endforeach()
install(FILES ${peer_sources} DESTINATION share/onward/bench)

# Whatever the build type, these get the flags that the peers' programs get.
add_library(onward_bench_driver OBJECT driver.c floors.c)
set_target_properties(onward_bench_driver PROPERTIES UNITY_BUILD OFF)
if(NOT ONWARD_SANITIZE)
  target_compile_options(onward_bench_driver PUBLIC -O2)
endif()

list(GET ONWARD_MPI_ABIS 0 abi)
add_library(onward_bench_mpi_cases OBJECT ${mpi_sources})
target_link_libraries(onward_bench_mpi_cases PUBLIC onward_bench_driver onward_mpi_${abi}
                                                    Threads::Threads)

function(onward_add_bench_program name library library_folder)
  add_executable(onward_bench_${name} ${ARGN})
  target_link_libraries(onward_bench_${name} PRIVATE onward_bench_driver ${library})
  set_target_properties(onward_bench_${name} PROPERTIES
                        OUTPUT_NAME ${name} INSTALL_RPATH $ORIGIN/${library_folder}
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/onward/bench)
  install(TARGETS onward_bench_${name} DESTINATION lib/onward/bench)
endfunction()

onward_add_bench_program(mpi onward_bench_mpi_cases ../${abi})
onward_add_bench_program(native onward ../.. native_cases.cpp)
target_compile_definitions(onward_bench_native PRIVATE ONWARD_VERSION="${PROJECT_VERSION}")

# This one is run by hand, and not installed.
add_executable(onward_bench_recovery recovery.c)
target_link_libraries(onward_bench_recovery PRIVATE onward_mpi_${abi})

# All that `onward bench` needs.
add_custom_target(bench DEPENDS onward_tool mpiexec onward_bench_mpi onward_bench_native)
