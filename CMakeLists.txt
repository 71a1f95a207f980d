cmake_minimum_required(VERSION 3.22)
if(NOT CMAKE_CURRENT_SOURCE_DIR STREQUAL CMAKE_SOURCE_DIR)
  include(cmake_modules/impl/Subproject.cmake)
  return()
endif()

include(cmake_modules/WhittleVersion.cmake)
project(WhittleTools VERSION ${WHITTLE_VERSION} LANGUAGES C CXX)

option(WHITTLE_BUILD_RUNTIME "Build the full and the instrumented runtime" ON)
option(BUILD_TESTING "Build the tests" ON)
option(WHITTLE_WERROR "Treat compiler warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra $<$<BOOL:${WHITTLE_WERROR}>:-Werror>)
if(NOT CMAKE_BUILD_TYPE)
  # The commands mostly wait for other programs, so their own compile time matters more than their speed.
  add_compile_options(-O1)
endif()

# The build tree has the layout of the install prefix, so the commands work from both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

add_subdirectory(collector)
add_subdirectory(tools)
include(packaging/ToolchainFiles.cmake)
if(WHITTLE_BUILD_RUNTIME)
  include(packaging/RuntimePackages.cmake)
endif()

include(packaging/ToolchainArchives.cmake)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
