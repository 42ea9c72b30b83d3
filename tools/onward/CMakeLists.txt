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

# These commands look into the runtime, so they are linked with its parts.
find_package(nlohmann_json REQUIRED)
add_library(onward_inspection STATIC doctor.cpp host_check.cpp path_check.cpp running_jobs.cpp
                                     settings.cpp status.cpp)
target_include_directories(onward_inspection PRIVATE ${PROJECT_SOURCE_DIR}/transports)
target_link_libraries(onward_inspection PRIVATE onward_parts nlohmann_json::nlohmann_json)
target_compile_options(onward_inspection PRIVATE -O0)
target_link_libraries(onward_tool PRIVATE onward_inspection)

install(TARGETS onward_tool)
