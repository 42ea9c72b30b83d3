# Not by pkg-config, which would also want the files of all that hwloc was built with.
find_path(ONWARD_HWLOC_INCLUDE_DIR hwloc.h REQUIRED)
find_library(ONWARD_HWLOC_LIBRARY hwloc REQUIRED)
find_package(Iconv REQUIRED)

add_library(onward_mpiexec_parts STATIC
            # What the user asks for, and where that puts the ranks.
            options.cpp option_table.cpp option_use.cpp layout_options.cpp run_options.cpp
            settling.cpp help.cpp text_file.cpp host_file.cpp rank_file.cpp allocation.cpp slots.cpp
            placement.cpp binding.cpp topology.cpp describe.cpp
            # The supervisor.
            supervisor.cpp job.cpp services.cpp console.cpp host_pool.cpp engines.cpp link.cpp
            # The agent.
            agent.cpp remote_agent.cpp command.cpp process_tree.cpp pmi_channel.cpp pmi_server.cpp
            input.cpp output.cpp signal_queue.cpp system.cpp)
target_include_directories(onward_mpiexec_parts PUBLIC .)
target_include_directories(onward_mpiexec_parts SYSTEM PRIVATE ${ONWARD_HWLOC_INCLUDE_DIR})
target_link_libraries(onward_mpiexec_parts PUBLIC onward_process onward_bootstrap onward_observe
                                                  onward_support ${ONWARD_HWLOC_LIBRARY}
                                                  Iconv::Iconv)
# Its time goes on system calls, so more would only slow the build.
target_compile_options(onward_mpiexec_parts PRIVATE $<$<CONFIG:Release>:-O1>)
set_target_properties(onward_mpiexec_parts PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

add_executable(mpiexec main.cpp)
target_link_libraries(mpiexec PRIVATE onward_mpiexec_parts)
target_compile_definitions(mpiexec PRIVATE ONWARD_VERSION="${PROJECT_VERSION}")
if(NOT ONWARD_SANITIZE)
  # Loading the C++ library would be a large part of an empty job's time.
  target_link_options(mpiexec PRIVATE -static-libstdc++ -static-libgcc)
endif()
foreach(alias mpirun mpiexec.hydra)
  add_custom_command(TARGET mpiexec POST_BUILD
                     COMMAND ${CMAKE_COMMAND} -E create_symlink mpiexec
                             $<TARGET_FILE_DIR:mpiexec>/${alias})
  install(FILES $<TARGET_FILE_DIR:mpiexec>/${alias} TYPE BIN)
endforeach()

add_subdirectory(redirect)
add_dependencies(mpiexec onward_redirect)

install(TARGETS mpiexec EXPORT onward)
