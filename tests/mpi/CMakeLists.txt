include(harness.cmake)
