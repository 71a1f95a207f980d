# cc-runner alone, which the commands build with a package's toolchain to run it under an emulator.
cmake_minimum_required(VERSION 3.22)
project(Runner LANGUAGES CXX)

add_executable(cc-runner ../engine.cpp ../main.cpp ../onnxruntime.cpp ../runtime.cpp ../value_file.cpp)
set_target_properties(cc-runner PROPERTIES CXX_STANDARD 20 CXX_SCAN_FOR_MODULES OFF UNITY_BUILD ON)
target_include_directories(cc-runner PRIVATE ../.. ../../../../runtime/include)
target_link_libraries(cc-runner PRIVATE ${CMAKE_DL_LIBS})
if(WIN32)
  target_compile_definitions(cc-runner PRIVATE NOMINMAX WIN32_LEAN_AND_MEAN)
  target_link_options(cc-runner PRIVATE -static -municode)
endif()
