add_library(onward_memory OBJECT layout.cpp layout_wire.cpp pack.cpp reduction.cpp)
# A fused multiply-add rounds differently, and ranks must agree on every bit of a result.
target_compile_options(onward_memory PRIVATE -ffp-contract=off)
onward_add_part(onward_memory)

add_library(onward_registration OBJECT page_watcher.cpp registration_cache.cpp)
onward_add_part(onward_registration)
# The thread that watches for unmapped pages never ends, so its code must never be unloaded.
target_link_options(onward PRIVATE LINKER:-z,nodelete)
