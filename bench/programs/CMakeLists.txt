# `onward bench` compiles these for each peer, so they are part of the prefix.
set(peer_sources driver.c driver.h floors.c floors.h mpi_cases.c)
foreach(file IN LISTS peer_sources)
  configure_file(${file} ${PROJECT_BINARY_DIR}/share/onward/bench/${file} COPYONLY)
endforeach()
install(FILES ${peer_sources} DESTINATION share/onward/bench)
