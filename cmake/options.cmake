# Build options, and the flags that every target of this project is compiled with.
option(ONWARD_WERROR "Treat compiler warnings as errors" OFF)
set(ONWARD_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize=")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_C_STANDARD 11)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# The build tree has the shape of an installed prefix, so the tools find the libraries the same
# way in both: relative to themselves. The MPI libraries live in lib/onward/<abi>, off the
# loader's path, so that installing never shadows the system's MPI.
set(CMAKE_INSTALL_LIBDIR lib)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_INSTALL_RPATH "$ORIGIN/../lib")
# Not every linker's default. Without it, LD_LIBRARY_PATH could not choose libibverbs or libfabric.
add_link_options(LINKER:--enable-new-dtags)

add_compile_options(-Wall -Wextra -Wshadow -Wpedantic $<$<BOOL:${ONWARD_WERROR}>:-Werror>)
if(ONWARD_SANITIZE)
  add_compile_options(-fsanitize=${ONWARD_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${ONWARD_SANITIZE})
  # Clang 14 cannot assemble this check for a coroutine that is a template or inline.
  add_compile_options($<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)
  # Clang leaves the runtime for this check out of C programs, which then cannot load the library.
  add_compile_options($<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=vptr>)
endif()

find_package(Threads REQUIRED)
