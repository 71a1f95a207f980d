# Each SIMD kernel against a naive xtensor one, on every instruction set that the CPU runs. This also works as
# a project of its own, which is how the tests are cross-compiled for NEON.
cmake_minimum_required(VERSION 3.22)
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  project(WhittleKernelTests C CXX)
  set(CMAKE_CXX_STANDARD 20)
  set(BUILD_GMOCK OFF)
  add_subdirectory(/usr/src/googletest googletest EXCLUDE_FROM_ALL)
  function(whittle_add_gtest name)
    add_executable(${name})
    target_link_libraries(${name} PRIVATE gtest_main)
    # xtensor is headers only, so the host's copy serves.
    target_compile_options(${name} PRIVATE -idirafter /usr/include)
  endfunction()
endif()

set(runtime "${CMAKE_CURRENT_SOURCE_DIR}/../../../runtime")
add_subdirectory("${runtime}" runtime EXCLUDE_FROM_ALL)
get_directory_property(isas DIRECTORY "${runtime}" DEFINITION WHITTLE_ISAS)
get_directory_property(generated DIRECTORY "${runtime}" DEFINITION WHITTLE_GENERATED)
list(TRANSFORM isas PREPEND whittle_simd_)

whittle_add_gtest(kernel_tests)
target_sources(kernel_tests PRIVATE compact_test.cpp integers_test.cpp products_test.cpp rows_test.cpp)
# g++ 14 takes xtensor's copy of a shape of rank 1 to be out of bounds.
set_source_files_properties(rows_test.cpp PROPERTIES COMPILE_OPTIONS -Wno-array-bounds)
target_include_directories(kernel_tests PRIVATE "${runtime}" "${generated}")
target_link_libraries(kernel_tests PRIVATE whittle_base whittle_kernels ${isas} -pthread)
target_link_options(kernel_tests PRIVATE LINKER:--gc-sections)

# It is linked only in a build with the launcher without_avx512.py.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  add_library(avx512_model OBJECT EXCLUDE_FROM_ALL avx512_model.cpp)
  target_compile_options(avx512_model PRIVATE -O2 -mavx512f)
  target_include_directories(avx512_model PRIVATE "${runtime}")
  if(MODEL_AVX512)
    target_link_libraries(kernel_tests PRIVATE avx512_model)
  endif()
endif()
