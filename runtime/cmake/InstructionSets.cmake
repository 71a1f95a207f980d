# Which instruction sets the kernels are compiled for. Everything else runs on any CPU of the architecture,
# so a package can always tell its host that the CPU is not supported.
set(WHITTLE_ISA "" CACHE STRING "Comma-separated instruction sets; empty for the architecture's default")

# A row of the table. FEATURES are both the compiler's -m options and what platform/cpu.cpp looks for in the CPU.
# HIGHWAY is the target that those must select. Without PROCESSOR, the set exists everywhere.
set(all_isas "")
set(known_isas "")
set(default_isas "")
macro(whittle_instruction_set name)
  cmake_parse_arguments(isa_${name} "DEFAULT" "PROCESSOR;HIGHWAY" "FEATURES" ${ARGN})
  list(APPEND all_isas ${name})
  if(NOT isa_${name}_PROCESSOR OR CMAKE_SYSTEM_PROCESSOR MATCHES "^(${isa_${name}_PROCESSOR})$")
    list(APPEND known_isas ${name})
    if(isa_${name}_DEFAULT)
      list(APPEND default_isas ${name})
    endif()
  endif()
endmacro()

# From slowest to fastest.
set(x86 "x86_64|AMD64|amd64")
whittle_instruction_set(baseline DEFAULT)
whittle_instruction_set(avx2 DEFAULT PROCESSOR ${x86} HIGHWAY HWY_AVX2 FEATURES avx2 fma f16c bmi bmi2)
whittle_instruction_set(avx512 DEFAULT PROCESSOR ${x86} HIGHWAY HWY_AVX3
  FEATURES ${isa_avx2_FEATURES} avx512f avx512dq avx512bw avx512vl avx512cd)

string(REPLACE "," ";" asked_isas "${WHITTLE_ISA}")
if(NOT asked_isas)
  set(asked_isas ${default_isas})
endif()
foreach(isa IN LISTS asked_isas)
  if(NOT isa IN_LIST known_isas)
    list(JOIN known_isas ", " choices)
    message(FATAL_ERROR "'${isa}' is not an instruction set of ${CMAKE_SYSTEM_PROCESSOR}. Choose from: ${choices}.")
  endif()
endforeach()

set(WHITTLE_ISAS "")
set(isa_rows "")
foreach(isa IN LISTS all_isas)
  set(built false)
  if(isa IN_LIST asked_isas)
    set(built true)
    list(APPEND WHITTLE_ISAS ${isa})
  endif()
  list(TRANSFORM isa_${isa}_FEATURES REPLACE ".+" " | bit_of(\\0)" OUTPUT_VARIABLE bits)
  list(JOIN bits "" bits)
  string(APPEND isa_rows " ROW(${isa}, ${built}, 0${bits})")
endforeach()
list(JOIN WHITTLE_ISAS "," isa_list)
list(JOIN WHITTLE_ISAS ", Isa::" isa_values)
list(JOIN all_isas ", " known_list)
string(REGEX REPLACE ", ([a-z0-9]+)$" " or \\1" known_list "${known_list}")
file(CONFIGURE OUTPUT "${WHITTLE_GENERATED}/whittle_isa.h" @ONLY CONTENT [[
#pragma once
#define WHITTLE_ISAS(ROW)@isa_rows@
#define WHITTLE_KNOWN_ISA_LIST "@known_list@"
#define WHITTLE_BUILT_ISAS Isa::@isa_values@
#define WHITTLE_ISA_LIST "@isa_list@"
]])

# Headers only, so the host's copy also serves a cross build.
find_path(WHITTLE_HIGHWAY_DIR hwy/highway.h PATHS /usr/local/include /usr/include NO_CMAKE_FIND_ROOT_PATH)
if(NOT WHITTLE_HIGHWAY_DIR)
  message(FATAL_ERROR "Highway's headers were not found. Install libhwy-dev, or set WHITTLE_HIGHWAY_DIR.")
endif()
# Through a link, so that the rest of the host's include folder stays out of a cross build.
file(MAKE_DIRECTORY "${WHITTLE_GENERATED}/highway")
file(CREATE_LINK "${WHITTLE_HIGHWAY_DIR}/hwy" "${WHITTLE_GENERATED}/highway/hwy" SYMBOLIC)

# Sets `out` to one object library of `source` for each instruction set.
function(whittle_add_simd out source)
  set(targets "")
  foreach(isa IN LISTS WHITTLE_ISAS)
    set(target whittle_simd_${isa})
    whittle_object_library(${target} -O2 ${source})
    target_include_directories(${target} SYSTEM PRIVATE "${WHITTLE_GENERATED}/highway")
    list(TRANSFORM isa_${isa}_FEATURES PREPEND -m OUTPUT_VARIABLE flags)
    # g++ takes a family's source for a header, which several files might include.
    target_compile_options(${target} PRIVATE ${flags} $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
    target_compile_definitions(${target} PRIVATE WHITTLE_TARGET=${isa} HWY_COMPILE_ONLY_STATIC)
    if(isa_${isa}_HIGHWAY)
      # Highway's x86 targets ask for AES and CLMUL unless told not to, and quietly fall back to 128 bits.
      target_compile_definitions(${target} PRIVATE WHITTLE_HIGHWAY_TARGET=${isa_${isa}_HIGHWAY} HWY_DISABLE_PCLMUL_AES)
    endif()
    if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
      # Highway 1.0.3 does not compile without this. The kernels use no such instruction, so any CPU runs them.
      target_compile_options(${target} PRIVATE -march=armv8-a+crypto)
    endif()
    list(APPEND targets ${target})
  endforeach()
  set(${out} ${targets} PARENT_SCOPE)
endfunction()
