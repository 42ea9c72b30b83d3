# TCP connections between the ranks of one job: for the transports and the control plane.
find_package(PkgConfig REQUIRED)
pkg_check_modules(SODIUM REQUIRED IMPORTED_TARGET GLOBAL libsodium)

add_library(onward_net OBJECT address.cpp handshake.cpp socket.cpp switchboard.cpp)
target_link_libraries(onward_net PUBLIC PkgConfig::SODIUM)
onward_add_part(onward_net)
