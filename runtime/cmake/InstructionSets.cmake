# Which instruction sets the kernels are compiled for. Everything else runs on any CPU of the architecture,
# so a package can always tell its host that the CPU is not supported.
set(WHITTLE_ISA "" CACHE STRING "Comma-separated instruction sets; empty for the architecture's default")

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  set(known_isas baseline avx2 avx512)
  set(default_isas baseline avx2)
else()
  set(known_isas baseline)
  set(default_isas baseline)
endif()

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
set(isa_header "#pragma once\n")
foreach(isa baseline avx2 avx512)
  string(TOUPPER ${isa} upper)
  if(isa IN_LIST asked_isas)
    list(APPEND WHITTLE_ISAS ${isa})
    string(APPEND isa_header "#define WHITTLE_HAS_${upper} 1\n")
  else()
    string(APPEND isa_header "#define WHITTLE_HAS_${upper} 0\n")
  endif()
endforeach()
list(JOIN WHITTLE_ISAS "," isa_list)
file(CONFIGURE OUTPUT "${WHITTLE_GENERATED}/whittle_isa.h"
  CONTENT "${isa_header}#define WHITTLE_ISA_LIST \"${isa_list}\"\n")
list(JOIN WHITTLE_ISAS "\", \"" isa_json)
file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/whittle-build.json" CONTENT "{\"isa\": [\"${isa_json}\"]}\n")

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
  # Highway's AVX2 target asks for AES and CLMUL unless told not to, and quietly falls back to 128 bits.
  set(flags_avx2 -mavx2 -mfma -mf16c -mbmi -mbmi2 -DHWY_DISABLE_PCLMUL_AES)
  set(flags_avx512 ${flags_avx2} -mavx512f -mavx512dq -mavx512bw -mavx512vl -mavx512cd)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
    # Highway 1.0.3 does not compile without this. The kernels use no such instruction, so any CPU runs them.
    set(flags_baseline -march=armv8-a+crypto)
  endif()
  set(targets "")
  foreach(isa IN LISTS WHITTLE_ISAS)
    whittle_object_library(whittle_simd_${isa} -O2 ${source})
    target_include_directories(whittle_simd_${isa} SYSTEM PRIVATE "${WHITTLE_GENERATED}/highway")
    target_compile_options(whittle_simd_${isa} PRIVATE ${flags_${isa}})
    target_compile_definitions(whittle_simd_${isa} PRIVATE WHITTLE_TARGET=${isa} HWY_COMPILE_ONLY_STATIC)
    list(APPEND targets whittle_simd_${isa})
  endforeach()
  set(${out} ${targets} PARENT_SCOPE)
endfunction()
