find_package(PkgConfig REQUIRED)

# The rank's side of a launch.
add_library(onward_bootstrap OBJECT launcher.cpp lone_launcher.cpp pmi1_connect.cpp
            pmi1_launcher.cpp)

# Only PMIx's headers are used: the library is loaded when a launcher asks for it.
pkg_check_modules(PMIX QUIET pmix>=4)
if(PMIX_FOUND)
  target_sources(onward_bootstrap PRIVATE pmix_launcher.cpp)
  target_include_directories(onward_bootstrap SYSTEM PRIVATE ${PMIX_INCLUDE_DIRS})
else()
  message(WARNING "No PMIx headers (Debian: libpmix-dev): prterun and srun --mpi=pmix "
                  "will not be able to start programs that use this build")
  target_sources(onward_bootstrap PRIVATE pmix_absent.cpp)
endif()
onward_add_part(onward_bootstrap)

# Who is who, and TCP connections that prove it: for the transports and the control plane.
pkg_check_modules(SODIUM REQUIRED IMPORTED_TARGET GLOBAL libsodium)
add_library(onward_process OBJECT address.cpp directory.cpp handshake.cpp listeners.cpp
                                  process_group.cpp socket.cpp switchboard.cpp)
target_link_libraries(onward_process PUBLIC PkgConfig::SODIUM)
onward_add_part(onward_process)
