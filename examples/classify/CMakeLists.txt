cmake_minimum_required(VERSION 3.16)
project(classify LANGUAGES C)

option(CLASSIFY_STATIC "Link the runtime into the program" OFF)

find_package(Whittle REQUIRED)

add_executable(classify classify.c)
target_compile_features(classify PRIVATE c_std_99)
if(CLASSIFY_STATIC)
  target_link_libraries(classify PRIVATE Whittle::whittle_static m)
else()
  target_link_libraries(classify PRIVATE Whittle::whittle m)
endif()
