# Makes the gates of an annotated copy work in one target. The target gains a header, which declares a few functions
# and includes nothing else. If it is linked or archived, it also gains a source that defines them.

# Writes that header, and that source in both languages.
function(cc_impl_write_gate_code mode project hash root generated)
  file(CONFIGURE OUTPUT "${generated}/cc_annotated.h" CONTENT [[
#if !defined(__ASSEMBLER__) && !defined(CC_IMPL_PROJECT)
#define CC_IMPL_PROJECT @project@
#define CC_IMPL_SOURCES "@hash@"
#define CC_IMPL_ANNOTATED_@mode@
#include "@CC_IMPL_CUTS@"
#include "@root@/itt_stubs/include/cc/impl/annotated.h"
#endif
]] @ONLY)
  foreach(ending c cpp)
    file(CONFIGURE OUTPUT "${generated}/cc_stub.${ending}"
      CONTENT "#define CC_IMPL_ROWS \"@CC_IMPL_TREE@/whittle-gates.inc\"\n#include <cc/impl/annotated_stub.h>\n" @ONLY)
  endforeach()
endfunction()

# The stub is in a language that the target has already, since its options may suit no other.
function(cc_impl_add_stub target root generated)
  get_target_property(sources ${target} SOURCES)
  get_target_property(folder ${target} SOURCE_DIR)
  get_directory_property(has_c DIRECTORY "${folder}" DEFINITION CMAKE_C_COMPILER_LOADED)
  get_directory_property(has_cxx DIRECTORY "${folder}" DEFINITION CMAKE_CXX_COMPILER_LOADED)
  if(has_cxx AND (NOT has_c OR sources MATCHES "\\.(cc|cpp|cxx|c\\+\\+|C)(;|>|$)"))
    set(stub "${generated}/cc_stub.cpp")
  elseif(has_c)
    set(stub "${generated}/cc_stub.c")
  else()
    return()
  endif()
  target_sources(${target} PRIVATE "${stub}")
  set_source_files_properties("${stub}" TARGET_DIRECTORY ${target} PROPERTIES
    SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON SKIP_AUTOGEN ON SKIP_LINTING ON
    COMPILE_DEFINITIONS _GNU_SOURCE INCLUDE_DIRECTORIES "${root}/itt_stubs/include")
endfunction()

# Adds code for link-time optimization to each object, beside the machine code. Without a fixed seed, gcc would
# name the added sections at random.
function(cc_impl_add_lto_code target)
  string(TOUPPER "${CMAKE_BUILD_TYPE}" type)
  get_target_property(always ${target} INTERPROCEDURAL_OPTIMIZATION)
  get_target_property(in_this_type ${target} INTERPROCEDURAL_OPTIMIZATION_${type})
  get_target_property(options ${target} COMPILE_OPTIONS)
  if(always OR in_this_type OR "${options} ${CMAKE_C_FLAGS} ${CMAKE_CXX_FLAGS} ${CMAKE_C_FLAGS_${type}} ${CMAKE_CXX_FLAGS_${type}}"
      MATCHES "-f(no-)?lto")
    return()
  endif()
  foreach(language C CXX)
    set(id "${CMAKE_${language}_COMPILER_ID}")
    if(id STREQUAL "GNU" OR (id STREQUAL "Clang" AND CMAKE_${language}_COMPILER_VERSION VERSION_GREATER_EQUAL 18))
      target_compile_options(${target} PRIVATE
        "$<$<COMPILE_LANGUAGE:${language}>:SHELL:-flto -ffat-lto-objects -frandom-seed=whittle>")
    endif()
  endforeach()
endfunction()

function(cc_impl_record_link target)
  file(MAKE_DIRECTORY "${CC_IMPL_DRIVER}/links")
  foreach(language C CXX)
    get_property(theirs TARGET ${target} PROPERTY ${language}_LINKER_LAUNCHER)
    set_property(TARGET ${target} PROPERTY ${language}_LINKER_LAUNCHER
      sh "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/record_link.sh" "${CC_IMPL_DRIVER}/links/${target}" ${theirs})
  endforeach()
endfunction()

function(cc_impl_gate_target target mode root generated)
  cc_impl_drop_unused_code(${target})
  # A gate can make a function never return, or a label unused. The full build still has all of the project's warnings.
  cc_impl_add_compile_options(${target} "-include${generated}/cc_annotated.h" -w)
  get_target_property(type ${target} TYPE)
  if(NOT type STREQUAL "OBJECT_LIBRARY")
    cc_impl_add_stub(${target} "${root}" "${generated}")
  endif()
  if(mode STREQUAL "ON")
    cc_impl_record_link(${target})
    if(NOT CC_IMPL_WITHOUT_LTO)
      cc_impl_add_lto_code(${target})
    endif()
  endif()
endfunction()
