set(ONWARD_MPI_ABIS "mpich;openmpi;abi" CACHE STRING
    "The MPI binary interfaces to build, out of mpich, openmpi and abi. mpicc uses the first.")

find_package(fmt REQUIRED)

# The generator runs while configuring, so that linters find its output without a build.
find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(GLOB_RECURSE tables CONFIGURE_DEPENDS spec/* generate/*.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${tables})
if(IS_SYMLINK ${PROJECT_BINARY_DIR}/include/onward/mpi)
  file(REMOVE ${PROJECT_BINARY_DIR}/include/onward/mpi) # Left by a build of an older release.
endif()
execute_process(COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/generate
                        ${PROJECT_BINARY_DIR} ${generated} COMMAND_ERROR_IS_FATAL ANY)

# A family's entry points follow its bodies in one unit, so that they need no declarations and can
# be inlined. A unity build joins families, since this layer is compiled three times; but the calls
# that must be fast keep a small unit of their own, because in a large one GCC stops inlining.
function(onward_list_mpi_sources abi result)
  file(GLOB folders CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/src src/*)
  # Hundreds of small functions, which run only while something observes.
  set(all ${generated}/${abi}/observed.cpp)
  set_source_files_properties(${all} PROPERTIES COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O1>)
  foreach(family IN LISTS folders)
    file(GLOB sources CONFIGURE_DEPENDS src/${family}/*.cpp src/${family}/${abi}/*.cpp)
    if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/spec/functions/${family}.txt)
      list(APPEND sources ${generated}/${abi}/${family}.cpp)
    endif()
    set(unit ${family})
    if(family STREQUAL "fortran")
      if(abi STREQUAL "abi")
        continue()
      endif()
      # A thousand procedures that only pass arguments on: more would only slow the build.
      set_source_files_properties(${generated}/${abi}/fortran.cpp PROPERTIES
                                  COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O1>)
      list(APPEND all ${generated}/${abi}/fortran.cpp)
    endif()
    if(family MATCHES "^(point_to_point|collectives)$")
      set(unit hot)
    elseif(CMAKE_UNITY_BUILD)
      set(unit rest)
    endif()
    set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${unit})
    list(APPEND all ${sources})
  endforeach()
  set(${result} ${all} PARENT_SCOPE)
endfunction()

# One implementation, compiled for each ABI against that ABI's mpi.h and traits. The result is
# lib/onward/ABI/libNAME.so.VERSION, where neither the loader nor a compiler looks unasked.
function(onward_add_mpi_library abi name version)
  set(target onward_mpi_${abi})
  onward_list_mpi_sources(${abi} sources)
  add_library(${target} SHARED ${sources})
  target_link_libraries(${target} PRIVATE onward Threads::Threads fmt::fmt-header-only
                                          ${CMAKE_DL_LIBS})
  target_include_directories(${target} PRIVATE src src/abi/${abi} ${generated}/${abi}
                             PUBLIC ${PROJECT_BINARY_DIR}/include/onward/mpi/${abi} include)
  target_compile_definitions(${target} PRIVATE ONWARD_MPI_RELEASE="${PROJECT_VERSION}")
  target_compile_options(${target} PRIVATE -fvisibility=hidden -fvisibility-inlines-hidden -fno-plt)
  # With DT_RPATH in place of DT_RUNPATH, the loader goes on to the program's own search path, and
  # so takes the libstdc++ that the program would have had, not an older one of the system.
  target_link_options(${target} PRIVATE LINKER:--disable-new-dtags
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
install(DIRECTORY ${PROJECT_BINARY_DIR}/include/onward/mpi DESTINATION include/onward)
install(FILES ${PROJECT_BINARY_DIR}/share/doc/onward/mpi-functions.md DESTINATION share/doc/onward)

# The wrappers look for headers in PREFIX/include, also when the prefix is the build tree.
file(GLOB headers CONFIGURE_DEPENDS include/onward/* ${PROJECT_SOURCE_DIR}/runtime/include/onward/*)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include/onward)
foreach(header IN LISTS headers)
  cmake_path(GET header FILENAME name)
  file(CREATE_LINK ${header} ${PROJECT_BINARY_DIR}/include/onward/${name} SYMBOLIC)
endforeach()

if(ONWARD_MPI_ABIS)
  include(wrappers.cmake)
endif()
