# Which instruction sets the kernels are compiled for. Everything else runs on any CPU of the architecture,
# so a package can always tell its host that the CPU is not supported.
set(WHITTLE_ISA "" CACHE STRING "Comma-separated instruction sets; empty for all of the architecture's")

# A row of the table. FEATURES are both the compiler's -m options and what platform/cpu.cpp looks for in the CPU.
# HIGHWAY is the target that those must select. Without PROCESSOR, the set exists everywhere. A set that EXTENDS
# another adds only instructions that multiply bytes. It has the families of integer_families.cpp, and takes all
# other kernels from that set.
set(all_isas "")
set(known_isas "")
macro(whittle_instruction_set name)
  cmake_parse_arguments(isa_${name} "" "PROCESSOR;HIGHWAY;EXTENDS" "FEATURES" ${ARGN})
  if(isa_${name}_EXTENDS)
    set(isa_${name}_HIGHWAY ${isa_${isa_${name}_EXTENDS}_HIGHWAY})
    list(PREPEND isa_${name}_FEATURES ${isa_${isa_${name}_EXTENDS}_FEATURES})
  endif()
  list(APPEND all_isas ${name})
  if(NOT isa_${name}_PROCESSOR OR CMAKE_SYSTEM_PROCESSOR MATCHES "^(${isa_${name}_PROCESSOR})$")
    list(APPEND known_isas ${name})
  endif()
endmacro()

# From slowest to fastest. No whole set may stand between a set and one that extends it.
set(x86 "x86_64|AMD64|amd64")
set(arm "aarch64|arm64")
whittle_instruction_set(baseline)
whittle_instruction_set(dotprod PROCESSOR ${arm} EXTENDS baseline FEATURES dotprod)
whittle_instruction_set(i8mm PROCESSOR ${arm} EXTENDS baseline FEATURES dotprod i8mm)
whittle_instruction_set(avx2 PROCESSOR ${x86} HIGHWAY HWY_AVX2 FEATURES avx2 fma f16c bmi bmi2)
whittle_instruction_set(avxvnni PROCESSOR ${x86} EXTENDS avx2 FEATURES avxvnni)
whittle_instruction_set(avx512 PROCESSOR ${x86} HIGHWAY HWY_AVX3
  FEATURES ${isa_avx2_FEATURES} avx512f avx512dq avx512bw avx512vl avx512cd)
whittle_instruction_set(avx512vnni PROCESSOR ${x86} EXTENDS avx512 FEATURES avx512vnni)

string(REPLACE "," ";" asked_isas "${WHITTLE_ISA}")
if(NOT asked_isas)
  set(asked_isas ${known_isas})
endif()
foreach(isa IN LISTS asked_isas)
  if(NOT isa IN_LIST known_isas)
    list(JOIN known_isas ", " choices)
    message(FATAL_ERROR "'${isa}' is not an instruction set of ${CMAKE_SYSTEM_PROCESSOR}. Choose from: ${choices}.")
  endif()
  list(APPEND asked_isas ${isa_${isa}_EXTENDS})
endforeach()

set(WHITTLE_ISAS "")
set(whole_isas "")
set(isa_rows "")
foreach(isa IN LISTS all_isas)
  set(built false)
  if(isa IN_LIST asked_isas)
    set(built true)
    list(APPEND WHITTLE_ISAS ${isa})
    if(NOT isa_${isa}_EXTENDS)
      list(APPEND whole_isas ${isa})
    endif()
  endif()
  list(TRANSFORM isa_${isa}_FEATURES REPLACE ".+" " | bit_of(\\0)" OUTPUT_VARIABLE bits)
  list(JOIN bits "" bits)
  string(APPEND isa_rows " ROW(${isa}, ${built}, 0${bits})")
endforeach()
list(JOIN WHITTLE_ISAS "," isa_list)
list(JOIN WHITTLE_ISAS ", Isa::" isa_values)
list(JOIN whole_isas ", Isa::" whole_values)
list(JOIN known_isas ", " known_list)
string(REGEX REPLACE ", ([a-z0-9]+)$" " or \\1" known_list "${known_list}")
file(CONFIGURE OUTPUT "${WHITTLE_GENERATED}/whittle_isa.h" @ONLY CONTENT [[
#pragma once
#define WHITTLE_ISAS(ROW)@isa_rows@
#define WHITTLE_KNOWN_ISA_LIST "@known_list@"
#define WHITTLE_BUILT_ISAS Isa::@isa_values@
#define WHITTLE_WHOLE_ISAS Isa::@whole_values@
#define WHITTLE_ISA_LIST "@isa_list@"
]])

# Headers only, so the host's copy also serves a cross build. An installed toolchain has a copy of its own.
find_path(WHITTLE_HIGHWAY_DIR hwy/highway.h HINTS "${PROJECT_SOURCE_DIR}/../highway" PATHS /usr/local/include /usr/include NO_CMAKE_FIND_ROOT_PATH)
if(NOT WHITTLE_HIGHWAY_DIR)
  message(FATAL_ERROR "Highway's headers were not found. Install libhwy-dev, or set WHITTLE_HIGHWAY_DIR.")
endif()
# Through a link, so that the rest of the host's include folder stays out of a cross build.
file(MAKE_DIRECTORY "${WHITTLE_GENERATED}/highway")
file(CREATE_LINK "${WHITTLE_HIGHWAY_DIR}/hwy" "${WHITTLE_GENERATED}/highway/hwy" SYMBOLIC)

# Whether a gate is kept that leads to the kernels of integer_families.cpp. If one is missing from this list, its
# package fails to link.
function(whittle_multiplies_bytes out)
  cc_impl_mode(mode)
  set(generated "${PROJECT_BINARY_DIR}/cc_generated")
  get_property(domains GLOBAL PROPERTY "CC_IMPL_KEPT_DOMAINS ${generated}")
  set(rounding "")
  if(mode STREQUAL "ON" AND "ops_microsoft_blocks" IN_LIST domains)
    file(STRINGS "${generated}/cc_gates/ops_microsoft_blocks.h" rounding REGEX "accuracy_level_4")
  endif()
  list(FILTER domains INCLUDE REGEX "^ops_(integer_conv|integer_matmul|microsoft_lstm)$")
  set(${out} FALSE PARENT_SCOPE)
  if(NOT mode STREQUAL "ON" OR domains OR rounding)
    set(${out} TRUE PARENT_SCOPE)
  endif()
endfunction()

# Sets `out` to an object library of the kernels for each instruction set, and WHITTLE_UNUSED_ISAS to the sets that
# add no kernel to this package.
function(whittle_add_simd out)
  set(targets "")
  set(unused "")
  whittle_multiplies_bytes(multiplies_bytes)
  string(REGEX MATCH "^arm(v7.*)?$" is_armv7 "${CMAKE_SYSTEM_PROCESSOR}")
  foreach(isa IN LISTS WHITTLE_ISAS)
    set(source kernels/simd/all_families.cpp kernels/simd/rare_rows.cpp)
    if(isa_${isa}_EXTENDS)
      if(NOT multiplies_bytes)
        list(APPEND unused ${isa})
        continue()
      endif()
      set(source kernels/simd/integer_families.cpp)
    endif()
    set(target whittle_simd_${isa})
    whittle_object_library(${target} -O2 ${source})
    target_include_directories(${target} SYSTEM PRIVATE "${WHITTLE_GENERATED}/highway")
    list(TRANSFORM isa_${isa}_FEATURES PREPEND -m OUTPUT_VARIABLE flags)
    if(WHITTLE_USES_ZIG AND isa MATCHES "^avx512")
      # zig turns off every feature that is not named, even one that the others imply.
      list(APPEND flags -mevex512)
    elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(${arm})$")
      # Highway 1.0.3 does not compile without crypto. The kernels use no such instruction, so any CPU runs them.
      set(flags -march=armv8-a+crypto)
      if(isa_${isa}_FEATURES)
        list(JOIN isa_${isa}_FEATURES "+" features)
        set(flags -march=armv8.2-a+crypto+${features})
      endif()
      if(WHITTLE_USES_ZIG AND APPLE)
        string(JOIN "+" flags -mcpu=apple_m1 ${isa_${isa}_FEATURES})
      elseif(WHITTLE_USES_ZIG)
        string(JOIN "+" flags -mcpu=generic aes sha2 ${isa_${isa}_FEATURES})
      endif()
    endif()
    # The headers have helpers that only some of the sources use.
    list(APPEND flags -Wno-unused-function)
    # Otherwise the place where Highway is installed would get into the debug information, and so the build id.
    list(APPEND flags $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fno-canonical-system-headers>)
    # g++ takes a family's source for a header, which several files might include.
    target_compile_options(${target} PRIVATE ${flags} $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
    # With a sanitizer, Highway would turn on assertions that call its library, which is not linked.
    target_compile_definitions(${target} PRIVATE WHITTLE_TARGET=${isa} HWY_IS_DEBUG_BUILD=0
      $<$<NOT:$<BOOL:${is_armv7}>>:HWY_COMPILE_ONLY_STATIC>)
    if(isa STREQUAL "baseline" AND CMAKE_SYSTEM_PROCESSOR MATCHES "^(${x86})$")
      file(STRINGS "${WHITTLE_HIGHWAY_DIR}/hwy/detect_targets.h" has_sse2 REGEX "^#define HWY_SSE2 ")
      if(NOT has_sse2)
        # See kernels/simd/sse2_for_highway.hpp.
        target_compile_definitions(${target} PRIVATE HWY_WANT_SSSE3=1 WHITTLE_HIGHWAY_TARGET=HWY_SSSE3)
      endif()
    elseif(is_armv7)
      # NEON on 32-bit Arm flushes subnormal numbers to zero and cannot divide, so the kernels do without it.
      target_compile_definitions(${target} PRIVATE HWY_COMPILE_ONLY_SCALAR)
    endif()
    if(isa_${isa}_HIGHWAY)
      # Highway's x86 targets ask for AES and CLMUL unless told not to, and quietly fall back to 128 bits.
      target_compile_definitions(${target} PRIVATE WHITTLE_HIGHWAY_TARGET=${isa_${isa}_HIGHWAY} HWY_DISABLE_PCLMUL_AES)
    endif()
    list(APPEND targets ${target})
  endforeach()
  set(${out} ${targets} PARENT_SCOPE)
  set(WHITTLE_UNUSED_ISAS ${unused} PARENT_SCOPE)
endfunction()
