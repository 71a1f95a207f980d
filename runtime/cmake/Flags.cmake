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

# The static library has to be one object of machine code, whatever a parent project asks for.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
string(TOUPPER "CMAKE_INTERPROCEDURAL_OPTIMIZATION_${CMAKE_BUILD_TYPE}" of_build_type)
set(${of_build_type} OFF)

option(WHITTLE_UNWIND_TABLES "Let backtrace() and crash reporters walk through the library" OFF)
set(WHITTLE_UNWINDING -fno-asynchronous-unwind-tables -fno-unwind-tables)
if(WHITTLE_UNWIND_TABLES)
  set(WHITTLE_UNWINDING -fasynchronous-unwind-tables)
endif()

string(COMPARE EQUAL "${CMAKE_SYSTEM_PROCESSOR}" wasm32 WHITTLE_FOR_WEB)

set(WHITTLE_GENERATED "${PROJECT_BINARY_DIR}/generated")

# These undo what a build inherits from CXXFLAGS or a parent project, and so come last: flags that change
# results, and those that link start-up code which changes the host's floating-point mode. -Ofast is undone by
# any later -O. SHELL: keeps CMake from dropping one as a repeat of an earlier flag.
set(WHITTLE_EXACT_MATH -fno-fast-math -fno-unsafe-math-optimizations)
foreach(kind C CXX SHARED_LINKER)
  string(TOUPPER "CMAKE_${kind}_FLAGS_${CMAKE_BUILD_TYPE}" of_build_type)
  foreach(flags CMAKE_${kind}_FLAGS ${of_build_type})
    # These have no opposite.
    string(REGEX REPLACE "-mpc(32|64|80)|-mdaz-ftz|-fwhole-program-vtables|-fvirtual-function-elimination" "" ${flags} "${${flags}}")
  endforeach()
endforeach()

# How code outside the kernels is optimized. Operators and passes have loops over tensors, which the rest lacks.
# Clang's -Oz would call even the smallest function from such a loop.
set(WHITTLE_SMALL -Os)
set(WHITTLE_SMALLEST -Os)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 12)
  # A tail call repeats its function's epilogue.
  set(WHITTLE_SMALL "-Oz -fconserve-stack -fno-optimize-sibling-calls")
  # These optimizations stay on under -Oz, and yet make the code 2% larger.
  set(WHITTLE_SMALLEST "${WHITTLE_SMALL} -fno-tree-loop-optimize -fno-move-loop-invariants -fno-tree-sra \
-fno-tree-dominator-opts -fno-thread-jumps -fno-caller-saves -fno-jump-tables -flifetime-dse=1")
endif()

function(whittle_object_library target optimization)
  add_library(${target} OBJECT ${ARGN})
  cc_selective_build(${target})
  if(NOT WHITTLE_FOR_WEB)
    # In a user's program, the runtime's sources then show as a folder of their own.
    cc_impl_add_line_tables(${target} whittle)
  endif()
  target_include_directories(${target} PRIVATE
    "${PROJECT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/include" "${WHITTLE_GENERATED}")
  target_compile_definitions(${target} PRIVATE NDEBUG WHITTLE_VERSION="${PROJECT_VERSION}")
  # Nothing throws and nothing reads errno after a math function. Unwind tables would add a tenth.
  list(JOIN WHITTLE_EXACT_MATH " " exact_math)
  target_compile_options(${target} PRIVATE
    "SHELL:${optimization} ${exact_math} -ffp-contract=off -fno-math-errno -fno-lto"
    "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fno-single-precision-constant>"
    "$<$<COMPILE_LANG_AND_ID:CXX,Clang>:-fno-trapping-math>"
    -Wall -Wextra ${WHITTLE_UNWINDING}
    "$<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions;-fno-rtti>"
    "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fno-gnu-unique;-falign-functions=1;-falign-jumps=1>")
  # A 32-bit system can then tell that a file is too large.
  target_compile_definitions(${target} PRIVATE _FILE_OFFSET_BITS=64)
  if(WIN32)
    target_compile_definitions(${target} PRIVATE _USE_MATH_DEFINES)
  endif()
  if(MINGW AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # There, g++ aligns the stack for 16 bytes only, and yet spills wider vectors with aligned moves.
    target_compile_options(${target} PRIVATE -Wa,-muse-unaligned-vector-move)
  endif()
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
    # Otherwise -Os copies with `rep movsb`, which is several times slower than libc for short rows.
    target_compile_options(${target} PRIVATE "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-mstringop-strategy=libcall>")
    # Otherwise each table starts at a multiple of 32 bytes.
    target_compile_options(${target} PRIVATE "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-malign-data=abi>")
    # Some distributions' compilers default to a later level, which the baseline's CPUs do not have.
    target_compile_options(${target} PRIVATE $<$<NOT:$<BOOL:${WHITTLE_USES_ZIG}>>:-march=x86-64>)
    # The x87 unit, which an inherited flag may ask for, rounds differently.
    target_compile_options(${target} PRIVATE -mfpmath=sse)
  endif()
endfunction()
