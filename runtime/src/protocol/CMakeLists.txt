add_library(onward_protocol OBJECT arrivals.cpp loopback.cpp outbox.cpp protocol.cpp receive.cpp
                                   send.cpp)
onward_add_part(onward_protocol)
