# Only libfabric's headers are used: the library is loaded when a job needs it.
find_path(ONWARD_FABRIC_INCLUDE_DIR rdma/fabric.h)

if(ONWARD_FABRIC_INCLUDE_DIR)
  add_library(onward_ofi OBJECT contacts.cpp endpoint.cpp library.cpp link.cpp ofi_transport.cpp
                                opening.cpp packet_pool.cpp rma.cpp selection.cpp)
  target_include_directories(onward_ofi SYSTEM PUBLIC ${ONWARD_FABRIC_INCLUDE_DIR})
  target_link_libraries(onward_ofi PRIVATE PkgConfig::SODIUM)
else()
  message(STATUS "No libfabric headers (Debian: libfabric-dev), so no ofi transport")
  add_library(onward_ofi OBJECT absent.cpp)
endif()
target_include_directories(onward_ofi PUBLIC ..)
onward_add_part(onward_ofi)
