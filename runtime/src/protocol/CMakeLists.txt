add_library(onward_protocol OBJECT arrivals.cpp credit.cpp detours.cpp failure.cpp loans.cpp
                                   loopback.cpp notices.cpp outbox.cpp protocol.cpp receive.cpp
                                   send.cpp)
onward_add_part(onward_protocol)
# Pairing up scalar loads and stores only stalls the hot path; see loaded_alone.
target_compile_options(onward_protocol PRIVATE -fno-tree-slp-vectorize)
