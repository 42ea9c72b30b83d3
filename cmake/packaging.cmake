# How other builds find an installed Onward, and the Debian package.
include(CMakePackageConfigHelpers)

install(EXPORT onward NAMESPACE onward:: FILE onward-config.cmake DESTINATION lib/cmake/onward)
# Every release keeps what earlier ones offered.
write_basic_package_version_file(onward-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/onward-config-version.cmake DESTINATION lib/cmake/onward)

configure_file(${CMAKE_CURRENT_LIST_DIR}/onward.pc.in onward.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/onward.pc DESTINATION lib/pkgconfig)
install(FILES LICENSE DESTINATION share/doc/onward)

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
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libibverbs1, librdmacm1, ibverbs-providers")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libpmix2, gnuplot-nox, libasio-dev")
include(CPack)
