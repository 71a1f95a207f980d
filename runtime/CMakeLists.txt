cmake_minimum_required(VERSION 3.22)
include(../cmake_modules/WhittleVersion.cmake)
project(Whittle VERSION ${WHITTLE_VERSION} LANGUAGES C CXX)

include(../cmake_modules/SelectiveBuild.cmake)
include(cmake/Flags.cmake)
include(cmake/InstructionSets.cmake)
include(cmake/Operators.cmake)
include(cmake/Package.cmake)

file(GLOB base_sources CONFIGURE_DEPENDS base/*.cpp)
file(GLOB control_sources CONFIGURE_DEPENDS
  api/*.cpp graph/*.cpp onnx/*.cpp ops/framework/*.cpp ops/shared/*.cpp passes/*.cpp session/*.cpp)
file(GLOB kernel_sources CONFIGURE_DEPENDS kernels/*.cpp)

whittle_object_library(whittle_base -Os ${base_sources})
whittle_object_library(whittle_control -Os ${control_sources})
whittle_add_operators(whittle_control)
whittle_object_library(whittle_kernels -O2 ${kernel_sources})
whittle_add_simd(simd_targets kernels/simd/simd.cpp)

whittle_package(whittle_base whittle_control whittle_kernels ${simd_targets})
