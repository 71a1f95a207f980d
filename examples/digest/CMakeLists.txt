cmake_minimum_required(VERSION 3.22)
project(Digest LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

find_package(WhittleTools REQUIRED)

add_library(digest SHARED digest.cpp)
cc_selective_build(digest)
cc_gated_sources(digest DOMAIN crc SOURCES crc.cpp)
cc_gated_sources(digest DOMAIN sha SOURCES sha256.cpp)
set_target_properties(digest PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

add_executable(digest_program main.cpp)
target_link_libraries(digest_program PRIVATE digest)
set_target_properties(digest_program PROPERTIES OUTPUT_NAME digest INSTALL_RPATH "$ORIGIN/../lib")

install(TARGETS digest digest_program)
install(FILES digest.hpp TYPE INCLUDE)
