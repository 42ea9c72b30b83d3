# These programs have no sanitizer's runtime, so they cannot load a library that needs one.
if(ONWARD_SANITIZE OR NOT ONWARD_GFORTRAN)
  return()
endif()

function(add_fortran_tests abi)
  if(NOT abi IN_LIST ONWARD_MPI_ABIS)
    return()
  endif()
  file(REAL_PATH ${PROJECT_BINARY_DIR} prefix)
  foreach(case IN LISTS ARGN)
    add_test(NAME fortran.${case}.${abi}
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${prefix} ${ONWARD_MPI_PEERS} ${case} ${abi})
    set_tests_properties(fortran.${case}.${abi} PROPERTIES TIMEOUT 300 SKIP_RETURN_CODE 77)
  endforeach()
endfunction()

foreach(abi mpich openmpi)
  add_fortran_tests(${abi} own_wrapper built_for_debian built_for_conda constants symbols spawn)
endforeach()
add_fortran_tests(mpich reports other_compiler)
# A cross build makes no modules for pkg-config to name.
if(NOT CMAKE_CROSSCOMPILING)
  add_fortran_tests(mpich discovery)
endif()
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  add_fortran_tests(mpich built_for_intel)
endif()
