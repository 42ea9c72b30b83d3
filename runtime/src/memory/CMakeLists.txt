add_library(onward_memory OBJECT layout.cpp layout_wire.cpp pack.cpp reduction.cpp)
# A fused multiply-add rounds differently, and ranks must agree on every bit of a result.
target_compile_options(onward_memory PRIVATE -ffp-contract=off)
onward_add_part(onward_memory)
