find_package(nlohmann_json REQUIRED)

add_library(onward_bench_harness STATIC
            bench_command.cpp catalog.cpp files.cpp library.cpp machine.cpp plots.cpp report.cpp
            results_file.cpp runner.cpp summary.cpp supervisor.cpp tables.cpp text.cpp)
target_link_libraries(onward_bench_harness PRIVATE
                      onward_command onward_parts nlohmann_json::nlohmann_json)
# The harness sleeps while anything is timed, so it needs no speed, and JSON is slow to optimise.
target_compile_options(onward_bench_harness PRIVATE -O0)
target_link_libraries(onward_tool PRIVATE onward_bench_harness)
