find_path(LIBELF_INCLUDE_DIR gelf.h REQUIRED)
find_library(LIBELF_LIBRARY elf REQUIRED)
find_library(LIBDW_LIBRARY dw REQUIRED)

tools_library(tools_elf SOURCES debug_text.cpp elf_file.cpp formats.cpp objects.cpp pieces.cpp LINK tools_support)
target_include_directories(tools_elf PRIVATE "${LIBELF_INCLUDE_DIR}")
target_link_libraries(tools_elf PRIVATE "${LIBELF_LIBRARY}" "${LIBDW_LIBRARY}")
