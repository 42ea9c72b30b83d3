add_library(onward_collectives OBJECT
  alltoall.cpp
  barrier.cpp
  board_rounds.cpp
  board_setup.cpp
  broadcast.cpp
  checks.cpp
  collective.cpp
  communicators.cpp
  gather.cpp
  placement.cpp
  reduce.cpp
  reduce_by_messages.cpp
  reduce_on_board.cpp)
onward_add_part(onward_collectives)
