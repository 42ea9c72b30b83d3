find_package(PkgConfig REQUIRED)
pkg_check_modules(URING REQUIRED IMPORTED_TARGET GLOBAL liburing>=2.3)

add_library(onward_tcp OBJECT connection.cpp epoll_driver.cpp inbox.cpp outbox.cpp
                              tcp_transport.cpp uring_driver.cpp)
target_include_directories(onward_tcp PUBLIC ..)
target_link_libraries(onward_tcp PUBLIC PkgConfig::URING)
onward_add_part(onward_tcp)
