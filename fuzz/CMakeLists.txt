# The runtime and the commands' parsers under AddressSanitizer and UBSan, with libFuzzer targets. Needs Clang.
cmake_minimum_required(VERSION 3.22)
include(../cmake_modules/WhittleVersion.cmake)
project(WhittleFuzz VERSION ${WHITTLE_VERSION} LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
string(APPEND CMAKE_CXX_FLAGS
  " -O1 -gline-tables-only -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all")

# The second makes the baseline scalar, as it is with g++ 12. Highway's emulated vectors take minutes to instrument.
add_compile_definitions(WHITTLE_SANITIZED HWY_BROKEN_EMU128=1)
add_subdirectory(../runtime runtime)
add_subdirectory(../tools tools EXCLUDE_FROM_ALL)

add_library(model_mutator OBJECT mutator/message.cpp mutator/mutator.cpp)
target_include_directories(model_mutator PUBLIC .)

function(fuzz_target name)
  add_executable(fuzz_${name} targets/${name}.cpp)
  target_include_directories(fuzz_${name} PRIVATE . ../runtime/include)
  target_link_libraries(fuzz_${name} PRIVATE ${ARGN})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endfunction()

fuzz_target(model whittle model_mutator)
fuzz_target(outline tools_graph tools_inputs model_mutator)
fuzz_target(stats tools_stats tools_support)
fuzz_target(arrays tools_values)
fuzz_target(manifest tools_package tools_stats)
