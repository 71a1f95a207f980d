# How the runtime is compiled. The flags are the same in every mode and build type, so a package differs from
# the full library in its gates alone.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

set(WHITTLE_GENERATED "${PROJECT_BINARY_DIR}/generated")

function(whittle_object_library target optimization)
  add_library(${target} OBJECT ${ARGN})
  cc_selective_build(${target})
  cc_impl_add_line_tables(${target})
  target_include_directories(${target} PRIVATE
    "${PROJECT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/include" "${WHITTLE_GENERATED}")
  target_compile_definitions(${target} PRIVATE NDEBUG WHITTLE_VERSION="${PROJECT_VERSION}")
  # Nothing throws and nothing reads errno after a math function. Unwind tables would add a tenth.
  target_compile_options(${target} PRIVATE
    ${optimization} -Wall -Wextra -fno-math-errno -fno-asynchronous-unwind-tables -fno-unwind-tables -fno-plt
    "$<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions;-fno-rtti>"
    "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fno-gnu-unique>")
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
    # Otherwise -Os copies with `rep movsb`, which is several times slower than libc for short rows.
    target_compile_options(${target} PRIVATE "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-mstringop-strategy=libcall>")
  endif()
endfunction()
