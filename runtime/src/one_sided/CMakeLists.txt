add_library(onward_one_sided OBJECT epochs.cpp origin.cpp rdma.cpp rdma_lock.cpp rdma_update.cpp
                                    target.cpp window.cpp)
onward_add_part(onward_one_sided)
