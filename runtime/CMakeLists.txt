cmake_minimum_required(VERSION 3.22)
include(../cmake_modules/WhittleVersion.cmake)
project(Whittle VERSION ${WHITTLE_VERSION} LANGUAGES C CXX)

include(../cmake_modules/SelectiveBuild.cmake)
include(cmake/Flags.cmake)
include(cmake/InstructionSets.cmake)
include(cmake/Identity.cmake)
include(cmake/Operators.cmake)
include(cmake/StandIn.cmake)
include(cmake/Web.cmake)
include(cmake/Package.cmake)

# Escaped, because the path may hold brackets.
cc_impl_escape_glob("${PROJECT_SOURCE_DIR}" here)
file(GLOB base_sources CONFIGURE_DEPENDS "${here}/base/*.cpp" "${here}/platform/*.cpp")
file(GLOB control_sources CONFIGURE_DEPENDS
  "${here}/api/*.cpp" "${here}/graph/*.cpp" "${here}/onnx/*.cpp" "${here}/ops/framework/*.cpp" "${here}/session/*.cpp")
file(GLOB operator_sources CONFIGURE_DEPENDS "${here}/ops/shared/*.cpp" "${here}/passes/*.cpp")
file(GLOB kernel_sources CONFIGURE_DEPENDS "${here}/kernels/*.cpp")

whittle_object_library(whittle_base "${WHITTLE_SMALLEST}" ${base_sources})
whittle_object_library(whittle_control "${WHITTLE_SMALLEST}" ${control_sources})
whittle_object_library(whittle_operators "${WHITTLE_SMALL}" ${operator_sources})
whittle_add_operators(whittle_operators)
# Hashing the model is much of a collecting run's time, and no package holds that code.
set_source_files_properties("${here}/session/model_record.cpp" PROPERTIES COMPILE_OPTIONS -O2)
whittle_object_library(whittle_kernels -O2 ${kernel_sources})
# These only cut the work into blocks, and leave the loops over elements to kernels/simd/.
separate_arguments(small_options UNIX_COMMAND "${WHITTLE_SMALL}")
set_source_files_properties(kernels/conv_general.cpp kernels/conv_winograd.cpp kernels/gemm.cpp
  PROPERTIES COMPILE_OPTIONS "${small_options}")
whittle_add_simd(simd_targets)
whittle_add_stand_in(stand_in_targets)

whittle_identify("${here}/api/*.cpp")
whittle_package(whittle_base whittle_control whittle_operators whittle_kernels ${simd_targets} ${stand_in_targets})
