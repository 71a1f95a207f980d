# Debian's CMake package for libzip fails unless its command-line tools are installed too.
find_path(LIBZIP_INCLUDE_DIR zip.h REQUIRED)
find_library(LIBZIP_LIBRARY zip REQUIRED)

tools_library(tools_zip SOURCES zip.cpp LINK tools_support)
target_include_directories(tools_zip PRIVATE "${LIBZIP_INCLUDE_DIR}")
target_link_libraries(tools_zip PRIVATE "${LIBZIP_LIBRARY}")
