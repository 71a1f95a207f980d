# Without the hint, Debian 12 finds an older Clang whose package is broken.
find_package(Clang 19.1 CONFIG QUIET HINTS /usr/lib/llvm-19)
if(NOT Clang_FOUND)
  message(STATUS "cc-annotate is left out, because Clang's libraries (19.1 or newer) were not found")
  return()
endif()

tools_library(tools_annotate
  SOURCES annotate.cpp check.cpp copy.cpp inspect.cpp parse.cpp plan.cpp project.cpp sighting.cpp survey.cpp syntax.cpp
    variants.cpp writers.cpp
  LINK tools_codegen tools_policy tools_sources clang-cpp LLVM)
target_include_directories(tools_annotate SYSTEM PRIVATE ${CLANG_INCLUDE_DIRS} ${LLVM_INCLUDE_DIRS})
set(resources "${LLVM_LIBRARY_DIR}/clang/${LLVM_VERSION_MAJOR}")
target_compile_definitions(tools_annotate PRIVATE "CLANG_RESOURCES=\"${resources}\"")
set_target_properties(tools_annotate PROPERTIES LLVM_LIBRARY_DIR "${LLVM_LIBRARY_DIR}" CLANG_RESOURCES "${resources}")
