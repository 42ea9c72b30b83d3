# What the library's own parts, and the tests of them, compile with.
add_library(onward_internal INTERFACE)
target_include_directories(onward_internal INTERFACE include src)
target_compile_options(onward_internal INTERFACE -fvisibility=hidden -fno-plt
                       $<$<COMPILE_LANGUAGE:CXX>:-fvisibility-inlines-hidden>)
# fmt is compiled in, as an application may bring another version of the library.
find_package(fmt REQUIRED)
target_link_libraries(onward_internal INTERFACE Threads::Threads fmt::fmt-header-only
                                                ${CMAKE_DL_LIBS})

# The same objects go into the shared library and into onward_parts, an archive for tests that
# need more than the library exports.
add_library(onward SHARED)
add_library(onward::onward ALIAS onward)
add_library(onward_parts STATIC EXCLUDE_FROM_ALL)
target_link_libraries(onward_parts PUBLIC onward_internal)
set_target_properties(onward PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 1)
target_compile_features(onward PUBLIC cxx_std_20)
target_include_directories(onward PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                                         $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_options(onward PRIVATE LINKER:-Bsymbolic-functions)

# Makes an object library a part of libonward.
function(onward_add_part target)
  target_link_libraries(${target} PUBLIC onward_internal)
  target_link_libraries(onward PRIVATE $<BUILD_INTERFACE:${target}>)
  target_link_libraries(onward_parts PUBLIC ${target})
endfunction()

# Each folder includes only those before it.
set(ONWARD_LAYERS support observe memory process transport engine protocol communicator collectives
                  one_sided files tasks control diagnosis check profile instance)
set(ONWARD_LAYERS ${ONWARD_LAYERS} PARENT_SCOPE)
foreach(folder IN LISTS ONWARD_LAYERS)
  add_subdirectory(src/${folder})
endforeach()

install(TARGETS onward EXPORT onward)
install(DIRECTORY include/onward TYPE INCLUDE)
