find_package(CLI11 REQUIRED)

# What a subcommand in another folder compiles with.
add_library(onward_command INTERFACE)
target_include_directories(onward_command INTERFACE .)

add_executable(onward_tool main.cpp)
set_target_properties(onward_tool PROPERTIES OUTPUT_NAME onward)
target_link_libraries(onward_tool PRIVATE onward_command CLI11::CLI11)
# Parsing a command line needs no speed, and CLI11 is slow to optimise.
set_source_files_properties(main.cpp PROPERTIES
  COMPILE_OPTIONS -O0 COMPILE_DEFINITIONS ONWARD_VERSION="${PROJECT_VERSION}")

install(TARGETS onward_tool)
