add_library(onward_files OBJECT collective_write.cpp file.cpp file_access.cpp file_state.cpp
            file_worker.cpp shared_position.cpp)
onward_add_part(onward_files)
