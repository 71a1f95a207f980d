# Without the hint, Debian 12 finds an older LLVM.
find_package(LLVM CONFIG REQUIRED HINTS /usr/lib/llvm-19)
if(LLVM_VERSION_MAJOR LESS 19)
  message(FATAL_ERROR "Binaries are read with LLVM 19 or newer, and ${LLVM_DIR} is ${LLVM_PACKAGE_VERSION}.")
endif()

# LLVM's static libraries, so that the commands do not load all 130 MB of its shared one.
tools_library(tools_binary
  SOURCES debug_text.cpp formats.cpp labels.cpp linkage.cpp objects.cpp ordered_objects.cpp other_formats.cpp pieces.cpp
    references.cpp source_map.cpp summary.cpp x86_operands.cpp
  LINK tools_support)
target_include_directories(tools_binary SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_libraries(tools_binary PRIVATE
  LLVMDebugInfoDWARF LLVMObject LLVMDemangle LLVMX86Disassembler LLVMX86Desc LLVMX86Info)
target_link_options(tools_binary INTERFACE LINKER:--gc-sections,--as-needed)
