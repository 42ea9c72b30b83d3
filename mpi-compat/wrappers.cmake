# How other builds find the MPI libraries: compiler wrappers, Fortran modules and pkg-config.

list(GET ONWARD_MPI_ABIS 0 default_abi)
set(fortran_abis ${ONWARD_MPI_ABIS})
list(REMOVE_ITEM fortran_abis abi)

function(onward_add_compiler_wrappers language)
  set(extra_flags "")
  if(ONWARD_SANITIZE)
    set(extra_flags -fsanitize=${ONWARD_SANITIZE})
  endif()
  foreach(name IN LISTS ARGN)
    configure_file(compiler-wrapper.in ${PROJECT_BINARY_DIR}/bin/${name} @ONLY)
    install(PROGRAMS ${PROJECT_BINARY_DIR}/bin/${name} TYPE BIN)
  endforeach()
endfunction()

# Every name that CMake or Meson tries, lest one of them lead to another MPI.
onward_add_compiler_wrappers(C mpicc)
onward_add_compiler_wrappers(CXX mpicxx mpic++ mpiCC)
onward_add_compiler_wrappers(Fortran mpifort mpif90 mpif77)
configure_file(fortran-modules ${PROJECT_BINARY_DIR}/lib/onward/fortran-modules COPYONLY)
install(PROGRAMS fortran-modules DESTINATION lib/onward)

# mpifort makes modules when it needs them, but pkg-config can only name some that exist.
find_program(ONWARD_GFORTRAN gfortran)
if(ONWARD_GFORTRAN AND NOT CMAKE_CROSSCOMPILING AND NOT ONWARD_SANITIZE)
  foreach(abi IN LISTS fortran_abis)
    set(headers ${PROJECT_BINARY_DIR}/include/onward/mpi/${abi})
    add_custom_command(OUTPUT ${headers}/modules/key DEPENDS ${headers}/mpi_modules.f90
                       COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/fortran-modules --keep ${headers} gfortran)
    add_custom_target(onward_modules_${abi} ALL DEPENDS ${headers}/modules/key)
  endforeach()
endif()

function(onward_add_pkg_config_files more_flags)
  set(abi ${default_abi})
  set(library mpi)
  if(abi STREQUAL "abi")
    set(library mpi_abi)
  endif()
  foreach(name IN LISTS ARGN)
    configure_file(mpi.pc.in ${PROJECT_BINARY_DIR}/lib/pkgconfig/${name}.pc @ONLY)
    install(FILES ${PROJECT_BINARY_DIR}/lib/pkgconfig/${name}.pc DESTINATION lib/pkgconfig)
  endforeach()
endfunction()

# Debian's names, which CMake tries too, and the other libraries', which Meson and some configure
# scripts try before any wrapper.
onward_add_pkg_config_files("" mpi mpi-c mpi-cxx mpich ompi ompi-c ompi-cxx)
onward_add_pkg_config_files(" -I\${includedir}/modules" mpi-fort ompi-fort)
