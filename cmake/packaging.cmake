# How other builds and shells find an installed Onward, its manual, and the Debian package.
include(CMakePackageConfigHelpers)

install(EXPORT onward NAMESPACE onward:: FILE onward-config.cmake DESTINATION lib/cmake/onward)
# Every release keeps what earlier ones offered.
write_basic_package_version_file(onward-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/onward-config-version.cmake DESTINATION lib/cmake/onward)

configure_file(${CMAKE_CURRENT_LIST_DIR}/onward.pc.in onward.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/onward.pc DESTINATION lib/pkgconfig)
install(FILES LICENSE CHANGELOG.md DESTINATION share/doc/onward)
install(DIRECTORY docs/ DESTINATION share/doc/onward)

set(packaging ${PROJECT_SOURCE_DIR}/packaging)
set(prefix ${PROJECT_BINARY_DIR})
configure_file(${packaging}/env.sh.in share/onward/env.sh @ONLY)
install(CODE "get_filename_component(prefix \"\${CMAKE_INSTALL_PREFIX}\" ABSOLUTE)
              configure_file(\"${packaging}/env.sh.in\"
                             \"${PROJECT_BINARY_DIR}/installed/env.sh\" @ONLY)")
install(FILES ${PROJECT_BINARY_DIR}/installed/env.sh DESTINATION share/onward)
configure_file(${packaging}/modulefile.in share/modulefiles/onward/${PROJECT_VERSION} @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/share/modulefiles/onward/${PROJECT_VERSION}
        DESTINATION share/modulefiles/onward)
foreach(command mpiexec mpirun mpiexec.hydra onward)
  install(FILES ${packaging}/completion.bash DESTINATION share/bash-completion/completions
          RENAME ${command})
endforeach()

# A page quotes its program, which a cross build cannot run.
function(onward_add_manual_page name target flag)
  set(page ${PROJECT_BINARY_DIR}/share/man/man1/${name}.1)
  set(script ${PROJECT_SOURCE_DIR}/cmake/manual_page.cmake)
  add_custom_command(OUTPUT ${page} DEPENDS ${target} ${packaging}/${name}.1.in ${script}
                     COMMAND ${CMAKE_COMMAND} -Dprogram=$<TARGET_FILE:${target}> -Dflag=${flag}
                             -Dversion=${PROJECT_VERSION} -Dtemplate=${packaging}/${name}.1.in
                             -Dpage=${page} -P ${script})
  add_custom_target(${name}_manual_page ALL DEPENDS ${page})
  install(FILES ${page} DESTINATION share/man/man1)
endfunction()
if(NOT CMAKE_CROSSCOMPILING AND NOT ONWARD_SANITIZE)
  onward_add_manual_page(mpiexec mpiexec --help-all)
  onward_add_manual_page(onward onward_tool --help)
  foreach(alias mpirun mpiexec.hydra)
    install(FILES ${PROJECT_BINARY_DIR}/share/man/man1/mpiexec.1 DESTINATION share/man/man1
            RENAME ${alias}.1)
  endforeach()
endif()

# Under /opt, so that its mpicc and mpiexec neither replace nor shadow the system's.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGING_INSTALL_PREFIX /opt/onward)
set(CPACK_PACKAGE_CONTACT "The Onward maintainers")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${PROJECT_BINARY_DIR}/lib)
# These are loaded, or run, only when they are needed.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "openssh-client, libibverbs1, librdmacm1, ibverbs-providers")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libpmix2, gnuplot-nox, libasio-dev")
include(CPack)
