add_library(onward_collectives OBJECT
  agreement.cpp
  alltoall.cpp
  barrier.cpp
  between_groups.cpp
  board_setup.cpp
  board_tree.cpp
  broadcast.cpp
  checks.cpp
  collective.cpp
  communicators.cpp
  gather.cpp
  pairwise.cpp
  placement.cpp
  recovery.cpp
  reduce.cpp
  reduce_by_messages.cpp
  reduce_on_board.cpp
  reduce_scatter.cpp
  run.cpp
  scan.cpp
  two_levels.cpp)
onward_add_part(onward_collectives)
# Pairing up scalar loads and stores only stalls the hot path; see loaded_alone.
target_compile_options(onward_collectives PRIVATE -fno-tree-slp-vectorize)
# In a unity build, GCC warns of file-local types in the coroutine frames that it makes itself.
target_compile_options(onward_collectives PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
