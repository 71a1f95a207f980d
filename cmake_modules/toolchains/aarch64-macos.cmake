# macOS 11 or newer, on Arm.
set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(zig_target aarch64-macos.11.0)
include("${CMAKE_CURRENT_LIST_DIR}/../impl/ZigToolchain.cmake")
set(WHITTLE_TARGET_NAME aarch64-macos)
