# x86-64 Linux with musl, as on Alpine. Its programs run here through the loader of Debian's musl.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR x86_64)
set(zig_target x86_64-linux-musl)
include("${CMAKE_CURRENT_LIST_DIR}/../impl/ZigToolchain.cmake")
set(CMAKE_EXE_LINKER_FLAGS_INIT -dynamic)
set(CMAKE_CROSSCOMPILING_EMULATOR /lib/ld-musl-x86_64.so.1)
set(WHITTLE_TARGET_NAME x86_64-linux-musl)
