add_library(onward_communicator OBJECT communicator.cpp event.cpp partitioned.cpp failure_news.cpp table.cpp)
onward_add_part(onward_communicator)
