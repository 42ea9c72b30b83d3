# This folder also builds by itself, against an installed Onward:
#
#   cmake -S examples -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
#   PREFIX/bin/mpiexec -n 4 build/halo_exchange
cmake_minimum_required(VERSION 3.22)
project(onward_examples LANGUAGES CXX)

if(NOT TARGET onward::onward)
  find_package(onward REQUIRED)
endif()

set(examples halo_exchange key_value_service resilient_solver sample_sort work_queue)

find_path(ASIO_INCLUDE_DIR asio.hpp)
if(ASIO_INCLUDE_DIR)
  list(APPEND examples asio_gateway)
else()
  message(WARNING "asio_gateway is left out, as it needs standalone Asio (Debian: libasio-dev)")
endif()

foreach(name IN LISTS examples)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE onward::onward)
endforeach()

if(ASIO_INCLUDE_DIR)
  find_package(Threads REQUIRED)
  target_include_directories(asio_gateway SYSTEM PRIVATE ${ASIO_INCLUDE_DIR})
  target_link_libraries(asio_gateway PRIVATE Threads::Threads)
endif()
