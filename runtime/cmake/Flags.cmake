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

# These undo what a build inherits from CXXFLAGS or a parent project, and so come last: flags that change
# results, and those that link start-up code which changes the host's floating-point mode. -Ofast is undone by
# any later -O. SHELL: keeps CMake from dropping one as a repeat of an earlier flag.
set(WHITTLE_EXACT_MATH -fno-fast-math -fno-unsafe-math-optimizations)
foreach(kind C CXX SHARED_LINKER)
  string(TOUPPER "CMAKE_${kind}_FLAGS_${CMAKE_BUILD_TYPE}" of_build_type)
  foreach(flags CMAKE_${kind}_FLAGS ${of_build_type})
    # These have no opposite.
    string(REGEX REPLACE "-mpc(32|64|80)|-mdaz-ftz" "" ${flags} "${${flags}}")
  endforeach()
endforeach()

function(whittle_object_library target optimization)
  add_library(${target} OBJECT ${ARGN})
  cc_selective_build(${target})
  cc_impl_add_line_tables(${target})
  target_include_directories(${target} PRIVATE
    "${PROJECT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/include" "${WHITTLE_GENERATED}")
  target_compile_definitions(${target} PRIVATE NDEBUG WHITTLE_VERSION="${PROJECT_VERSION}")
  # Nothing throws and nothing reads errno after a math function. Unwind tables would add a tenth.
  list(JOIN WHITTLE_EXACT_MATH " " exact_math)
  target_compile_options(${target} PRIVATE
    "SHELL:${optimization} ${exact_math} -ffp-contract=off -fno-math-errno"
    "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fno-single-precision-constant>"
    "$<$<COMPILE_LANG_AND_ID:CXX,Clang>:-fno-trapping-math>"
    -Wall -Wextra -fno-asynchronous-unwind-tables -fno-unwind-tables -fno-plt
    "$<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions;-fno-rtti>"
    "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fno-gnu-unique>")
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
    # Otherwise -Os copies with `rep movsb`, which is several times slower than libc for short rows.
    target_compile_options(${target} PRIVATE "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-mstringop-strategy=libcall>")
    # The x87 unit, which an inherited flag may ask for, rounds differently.
    target_compile_options(${target} PRIVATE -mfpmath=sse)
  endif()
endfunction()
