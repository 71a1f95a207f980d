# For toolchain files that compile with zig, which brings the headers and stubs of many C libraries with it.
# The includer sets zig_target. PyPI's ziglang installs the program as python-zig.
if(WHITTLE_ASKS_FOR_EMULATOR)
  return()
endif()
find_program(WHITTLE_ZIG NAMES zig python-zig REQUIRED)
set(WHITTLE_USES_ZIG ON)
set(CMAKE_C_COMPILER "${WHITTLE_ZIG}" cc -target ${zig_target})
set(CMAKE_CXX_COMPILER "${WHITTLE_ZIG}" c++ -target ${zig_target})
# Otherwise zig adds checks for undefined behaviour, and a stack protector.
set(CMAKE_C_FLAGS_INIT "-fno-sanitize=undefined -fno-stack-protector")
set(CMAKE_CXX_FLAGS_INIT "${CMAKE_C_FLAGS_INIT} -Wno-nullability-completeness")
# Linking a C++ program would first compile all of libc++.
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
foreach(tool ar ranlib objcopy strip install-name-tool)
  string(TOUPPER ${tool} variable)
  string(REPLACE "-" "_" variable CMAKE_${variable})
  find_program(${variable} NAMES llvm-${tool}-19 llvm-${tool} REQUIRED)
endforeach()
find_program(CMAKE_LINKER NAMES ld.lld-19 ld.lld REQUIRED)
