# It has to be the Clang of the LLVM that binaries are read with.
find_package(LLVM CONFIG REQUIRED)
find_package(Clang CONFIG QUIET HINTS "${LLVM_LIBRARY_DIR}/cmake/clang" NO_DEFAULT_PATH)
if(NOT Clang_FOUND)
  message(STATUS "cc-annotate is left out, because Clang's libraries were not found in ${LLVM_LIBRARY_DIR}")
  return()
endif()

set(clang clang-cpp LLVM)
file(GLOB archives "${LLVM_LIBRARY_DIR}/libclang[A-Z]*.a")
if(SKBUILD AND archives)
  # The shared libraries would take a wheel past the size that PyPI allows. The archives are named by their files,
  # since their targets link LLVM's shared library.
  set(clang -Wl,--gc-sections,--as-needed,--start-group ${archives} -Wl,--end-group
    LLVMFrontendOpenMP LLVMFrontendHLSL LLVMFrontendDriver LLVMWindowsDriver LLVMOption)
endif()

tools_library(tools_annotate
  SOURCES annotate.cpp check.cpp copy.cpp inspect.cpp parse.cpp plan.cpp project.cpp sighting.cpp survey.cpp syntax.cpp
    variants.cpp writers.cpp
  LINK tools_codegen tools_policy tools_sources ${clang})
target_include_directories(tools_annotate SYSTEM PRIVATE ${CLANG_INCLUDE_DIRS} ${LLVM_INCLUDE_DIRS})
set(resources "${LLVM_LIBRARY_DIR}/clang/${LLVM_VERSION_MAJOR}")
target_compile_definitions(tools_annotate PRIVATE "CLANG_RESOURCES=\"${resources}\"")
set_target_properties(tools_annotate PROPERTIES LLVM_LIBRARY_DIR "${LLVM_LIBRARY_DIR}" CLANG_RESOURCES "${resources}")
