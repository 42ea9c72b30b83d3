set(ONWARD_MPI_ABIS "mpich;openmpi;abi" CACHE STRING
    "The MPI binary interfaces to build, out of mpich, openmpi and abi. mpicc uses the first.")

# Unity builds compile several times faster, and this layer is compiled three times. The calls that
# must be fast get a small unit of their own, because in a large one GCC stops inlining.
file(GLOB sources CONFIGURE_DEPENDS src/*/*.cpp)
file(GLOB hot_sources src/point_to_point/*.cpp src/collectives/*.cpp)
set_source_files_properties(${sources} PROPERTIES UNITY_GROUP rest)
set_source_files_properties(${hot_sources} PROPERTIES UNITY_GROUP hot)

# One implementation, compiled for each ABI against that ABI's mpi.h and traits. The result is
# lib/onward/ABI/libNAME.so.VERSION, where neither the loader nor a compiler looks unasked.
function(onward_add_mpi_library abi name version)
  set(target onward_mpi_${abi})
  file(GLOB own_sources CONFIGURE_DEPENDS src/abi/${abi}/*.cpp)
  add_library(${target} SHARED ${sources} ${own_sources})
  target_link_libraries(${target} PRIVATE onward Threads::Threads)
  target_include_directories(${target} PRIVATE src src/abi/${abi}
                                       PUBLIC include/onward/mpi/${abi} include)
  target_compile_definitions(${target} PRIVATE ONWARD_MPI_RELEASE="${PROJECT_VERSION}")
  target_compile_options(${target} PRIVATE -fvisibility=hidden -fvisibility-inlines-hidden -fno-plt)
  target_link_options(${target} PRIVATE
                      LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  set_target_properties(${target} PROPERTIES
                        UNITY_BUILD ON UNITY_BUILD_MODE GROUP
                        OUTPUT_NAME ${name} SOVERSION ${version} INSTALL_RPATH "$ORIGIN/../.."
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/onward/${abi})
  install(TARGETS ${target} DESTINATION lib/onward/${abi})
endfunction()

foreach(abi IN LISTS ONWARD_MPI_ABIS)
  if(abi STREQUAL "mpich")
    onward_add_mpi_library(mpich mpi 12)
    # Debian's name for it. Being a link, it is loaded once even if a program asks for both.
    set(debian_name ${PROJECT_BINARY_DIR}/lib/onward/mpich/libmpich.so.12)
    add_custom_command(TARGET onward_mpi_mpich POST_BUILD
                       COMMAND ${CMAKE_COMMAND} -E create_symlink libmpi.so.12 ${debian_name})
    install(FILES ${debian_name} DESTINATION lib/onward/mpich)
  elseif(abi STREQUAL "openmpi")
    onward_add_mpi_library(openmpi mpi 40)
  elseif(abi STREQUAL "abi")
    onward_add_mpi_library(abi mpi_abi 1)
  else()
    message(FATAL_ERROR "ONWARD_MPI_ABIS holds '${abi}'; choose among mpich, openmpi and abi")
  endif()
endforeach()

install(DIRECTORY include/onward TYPE INCLUDE)

# The wrappers look for headers in PREFIX/include, also when the prefix is the build tree.
file(GLOB headers CONFIGURE_DEPENDS include/onward/* ${PROJECT_SOURCE_DIR}/runtime/include/onward/*)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include/onward)
foreach(header IN LISTS headers)
  cmake_path(GET header FILENAME name)
  file(CREATE_LINK ${header} ${PROJECT_BINARY_DIR}/include/onward/${name} SYMBOLIC)
endforeach()

function(onward_add_compiler_wrapper name language)
  list(GET ONWARD_MPI_ABIS 0 default_abi)
  set(extra_flags "")
  if(ONWARD_SANITIZE)
    set(extra_flags -fsanitize=${ONWARD_SANITIZE})
  endif()
  configure_file(compiler-wrapper.in ${PROJECT_BINARY_DIR}/bin/${name} @ONLY)
  install(PROGRAMS ${PROJECT_BINARY_DIR}/bin/${name} TYPE BIN)
endfunction()

if(ONWARD_MPI_ABIS)
  onward_add_compiler_wrapper(mpicc C)
  onward_add_compiler_wrapper(mpicxx CXX)
  onward_add_compiler_wrapper(mpic++ CXX)
endif()
