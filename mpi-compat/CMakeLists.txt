set(ONWARD_MPI_ABIS "mpich;openmpi;abi" CACHE STRING
    "The MPI binary interfaces to build, out of mpich, openmpi and abi. mpicc uses the first.")

# One implementation, compiled once for each ABI against that ABI's mpi.h and traits.
file(GLOB sources CONFIGURE_DEPENDS src/*/*.cpp)

# Links OBJECTS as lib/onward/ABI/libNAME.so.VERSION.
function(onward_add_mpi_library target objects abi name version)
  add_library(${target} SHARED $<TARGET_OBJECTS:${objects}>)
  target_link_libraries(${target} PRIVATE onward Threads::Threads)
  target_include_directories(${target} INTERFACE include/onward/mpi/${abi} include)
  target_link_options(${target} PRIVATE
                      LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  set_target_properties(${target} PROPERTIES
                        OUTPUT_NAME ${name} SOVERSION ${version} INSTALL_RPATH "$ORIGIN/../.."
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/onward/${abi})
  install(TARGETS ${target} DESTINATION lib/onward/${abi})
endfunction()

foreach(abi IN LISTS ONWARD_MPI_ABIS)
  set(objects onward_mpi_${abi}_objects)
  file(GLOB own_sources CONFIGURE_DEPENDS src/abi/${abi}/*.cpp)
  add_library(${objects} OBJECT ${sources} ${own_sources})
  target_link_libraries(${objects} PRIVATE onward)
  target_include_directories(${objects} PRIVATE src src/abi/${abi} include/onward/mpi/${abi} include)
  target_compile_options(${objects} PRIVATE -fvisibility=hidden -fvisibility-inlines-hidden -fno-plt)

  if(abi STREQUAL "mpich")
    onward_add_mpi_library(onward_mpi_mpich ${objects} mpich mpi 12)
  elseif(abi STREQUAL "openmpi")
    onward_add_mpi_library(onward_mpi_openmpi ${objects} openmpi mpi 40)
  elseif(abi STREQUAL "abi")
    onward_add_mpi_library(onward_mpi_abi ${objects} abi mpi_abi 1)
  else()
    message(FATAL_ERROR "ONWARD_MPI_ABIS holds '${abi}'; choose among mpich, openmpi and abi")
  endif()
endforeach()

install(DIRECTORY include/onward TYPE INCLUDE)
