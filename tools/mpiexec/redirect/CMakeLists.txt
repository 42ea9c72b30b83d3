# It is loaded into every program of a job, and brings no library with it.
add_library(onward_redirect MODULE redirect.c static_tls.c freestanding.c)
target_compile_options(onward_redirect PRIVATE -ffreestanding -fno-stack-protector -fno-sanitize=all
                                               -fvisibility=hidden)
target_link_options(onward_redirect PRIVATE -nostdlib -fno-sanitize=all LINKER:-z,defs,--as-needed)
target_link_libraries(onward_redirect PRIVATE c)
set_target_properties(onward_redirect PROPERTIES PREFIX "" OUTPUT_NAME redirect INSTALL_RPATH ""
                      UNITY_BUILD OFF LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/onward)
configure_file(valgrind.supp ${PROJECT_BINARY_DIR}/lib/onward/valgrind.supp COPYONLY)

install(TARGETS onward_redirect DESTINATION lib/onward)
install(FILES valgrind.supp DESTINATION lib/onward)
