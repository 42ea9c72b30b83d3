add_library(onward_engine OBJECT core_share.cpp engine.cpp frame_pool.cpp operation.cpp
                                 ownership.cpp progress_thread.cpp routine.cpp waiter.cpp)
onward_add_part(onward_engine)
