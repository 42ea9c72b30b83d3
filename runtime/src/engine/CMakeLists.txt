add_library(onward_engine OBJECT communicator.cpp engine.cpp frame_pool.cpp operation.cpp
                                 helper_thread.cpp ownership.cpp routine.cpp waiter.cpp)
onward_add_part(onward_engine)
