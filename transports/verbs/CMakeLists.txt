# Only the headers of rdma-core are used: its libraries are loaded when a job needs them.
find_path(ONWARD_RDMA_INCLUDE_DIR infiniband/verbs.h REQUIRED)

add_library(onward_verbs OBJECT
  access_queue.cpp adapter.cpp address.cpp buffer_pool.cpp bulk.cpp connection.cpp
  connection_life.cpp datagram_connector.cpp library.cpp managed_connector.cpp nearness.cpp
  options.cpp pool_plan.cpp ports.cpp probe.cpp rail.cpp rail_connecting.cpp rail_map.cpp
  reads.cpp send_queue.cpp verbs.cpp)
target_include_directories(onward_verbs PUBLIC ..)
target_include_directories(onward_verbs SYSTEM PUBLIC ${ONWARD_RDMA_INCLUDE_DIR})
target_link_libraries(onward_verbs PRIVATE PkgConfig::SODIUM)
onward_add_part(onward_verbs)
