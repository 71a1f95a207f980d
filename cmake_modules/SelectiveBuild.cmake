# Selective compilation for a C or C++ project whose code has gates (see cc/gates.h).
#
#   cc_selective_build(TARGET)
#     Compiles the target's gates in the mode that SELECTIVE_BUILD names.
#   cc_gated_sources(TARGET DOMAIN domain SOURCES file...)
#     Adds sources that are left out when the build keeps no gate of the domain.
#
# Everything that starts with cc_impl or CC_IMPL is private.
include_guard(GLOBAL)
cmake_policy(PUSH)
cmake_policy(VERSION 3.22)

set(SELECTIVE_BUILD OFF CACHE STRING "OFF: keep all code. COLLECT: record gates. ON: keep the recorded gates")
set_property(CACHE SELECTIVE_BUILD PROPERTY STRINGS OFF COLLECT ON)
# As a FILEPATH, a relative value on the command line is resolved against the caller's folder.
set(SELECTIVE_BUILD_STAT "" CACHE FILEPATH "For SELECTIVE_BUILD=ON: stats files, folders, globs or manifests")

include("${CMAKE_CURRENT_LIST_DIR}/impl/Codegen.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/impl/ScanSources.cmake")

function(cc_selective_build target)
  if(NOT TARGET "${target}" OR ARGC GREATER 1)
    message(FATAL_ERROR "cc_selective_build takes one existing target, and got '${ARGV}'.")
  endif()
  get_target_property(done ${target} CC_IMPL_GENERATED)
  if(done)
    return()
  endif()
  cc_impl_mode(mode)
  set(generated "${PROJECT_BINARY_DIR}/cc_generated")
  string(MAKE_C_IDENTIFIER "${PROJECT_NAME}" project)
  # g++ resolves links in the paths of system headers, which would escape the prefix maps.
  file(REAL_PATH "${CMAKE_CURRENT_FUNCTION_LIST_DIR}" modules)
  cmake_path(GET modules PARENT_PATH root)
  cc_impl_prepare_project(${mode} ${project} "${generated}")

  set_target_properties(${target} PROPERTIES CC_IMPL_GENERATED "${generated}")
  set_property(GLOBAL APPEND PROPERTY CC_IMPL_TARGETS ${target})
  set(modes OFF COLLECT ON)
  list(FIND modes ${mode} mode_number)
  target_compile_definitions(${target} PRIVATE CC_MODE=${mode_number})
  target_include_directories(${target} SYSTEM PRIVATE "${root}/itt_stubs/include")
  # For a public header with gates. Its other users keep them all.
  target_include_directories(${target} SYSTEM INTERFACE "$<BUILD_INTERFACE:${root}/itt_stubs/include>")
  cc_impl_mend_installed_headers(${project} "${root}")
  cc_impl_add_flags(${target} "${root}")
  if(mode STREQUAL "COLLECT")
    target_compile_definitions(${target} PRIVATE CC_IMPL_SOURCE=cc_impl_source_${project})
    # Set as properties, because a project may not mix the two signatures of target_link_libraries.
    set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES ${CMAKE_DL_LIBS})
    get_target_property(type ${target} TYPE)
    if(CMAKE_DL_LIBS AND type MATCHES "STATIC|OBJECT")
      set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES "$<LINK_ONLY:${CMAKE_DL_LIBS}>")
    endif()
  elseif(mode STREQUAL "ON")
    target_include_directories(${target} PRIVATE "${generated}")
  endif()
  if(NOT mode STREQUAL "OFF")
    get_property(stub GLOBAL PROPERTY "CC_IMPL_STUB ${generated}")
    target_sources(${target} PRIVATE "${stub}")
  endif()
endfunction()

# Adds an install rule at the end of this folder and of each above it in the project, after any that installs a header.
function(cc_impl_mend_installed_headers project root)
  set(code "include([=[${root}/cmake_modules/impl/InstalledHeaders.cmake]=])\ncc_impl_mend_headers(${project})")
  set(folder "${CMAKE_CURRENT_SOURCE_DIR}")
  while(folder)
    get_property(added DIRECTORY "${folder}" PROPERTY CC_IMPL_MENDS_HEADERS)
    if(NOT added)
      set_property(DIRECTORY "${folder}" PROPERTY CC_IMPL_MENDS_HEADERS ON)
      cmake_language(EVAL CODE
        "cmake_language(DEFER DIRECTORY [==[${folder}]==] CALL install CODE [==[${code}]==] ALL_COMPONENTS)")
    endif()
    if(folder STREQUAL PROJECT_SOURCE_DIR)
      break()
    endif()
    get_property(folder DIRECTORY "${folder}" PROPERTY PARENT_DIRECTORY)
  endwhile()
endfunction()

function(cc_gated_sources target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "DOMAIN" "SOURCES")
  if(NOT arg_DOMAIN OR NOT arg_SOURCES OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "Usage: cc_gated_sources(TARGET DOMAIN domain SOURCES file...)")
  endif()
  get_target_property(generated ${target} CC_IMPL_GENERATED)
  if(NOT generated)
    message(FATAL_ERROR "Call cc_selective_build(${target}) before cc_gated_sources.")
  endif()
  cc_impl_mode(mode)
  if(mode STREQUAL "ON")
    get_property(domains GLOBAL PROPERTY "CC_IMPL_DOMAINS ${generated}")
    get_property(kept GLOBAL PROPERTY "CC_IMPL_KEPT_DOMAINS ${generated}")
    if(NOT arg_DOMAIN IN_LIST domains)
      message(FATAL_ERROR "cc_gated_sources: no source of ${PROJECT_NAME} includes CC_DOMAIN(${arg_DOMAIN}).")
    elseif(NOT arg_DOMAIN IN_LIST kept)
      return()
    endif()
  endif()
  target_sources(${target} PRIVATE ${arg_SOURCES})
endfunction()

function(cc_impl_mode out)
  string(TOUPPER "${SELECTIVE_BUILD}" mode)
  if(NOT mode MATCHES "^(OFF|COLLECT|ON)$")
    message(FATAL_ERROR "SELECTIVE_BUILD is '${SELECTIVE_BUILD}'. It must be OFF, COLLECT or ON.")
  endif()
  set(${out} ${mode} PARENT_SCOPE)
endfunction()

# The flags are the same in every mode, so that builds differ only in their gates. Without -ffp-contract=off,
# removing code lets the compiler fuse the operations around it, which changes results. The last prefix map
# that matches wins.
function(cc_impl_add_flags target root)
  cc_impl_add_compile_options(${target} -ffp-contract=off
    "-ffile-prefix-map=${root}/=" "-ffile-prefix-map=${PROJECT_SOURCE_DIR}/=" "-ffile-prefix-map=${CMAKE_BINARY_DIR}/=")
  cc_impl_drop_unused_code(${target})
endfunction()

function(cc_impl_drop_unused_code target)
  cc_impl_add_compile_options(${target} -ffunction-sections -fdata-sections)
  target_link_options(${target} PRIVATE $<IF:$<BOOL:${APPLE}>,LINKER:-dead_strip,LINKER:--gc-sections>)
endfunction()

# Adds enough debug information for size reports and crash addresses, unless the user passed a -g flag. It
# affects the build id, so it must hold no folder names and be the same under ccache and distcc. Relative paths
# start from `folder`.
function(cc_impl_add_line_tables target folder)
  set(flags "-fdebug-prefix-map=${CMAKE_BINARY_DIR}=${folder}" "-fdebug-prefix-map=${CMAKE_BINARY_DIR}/=")
  string(TOUPPER "${CMAKE_BUILD_TYPE}" type)
  if(NOT " ${CMAKE_C_FLAGS} ${CMAKE_CXX_FLAGS} ${CMAKE_C_FLAGS_${type}} ${CMAKE_CXX_FLAGS_${type}}" MATCHES " -g")
    list(APPEND flags -g1 -gno-record-gcc-switches -gno-column-info)
  endif()
  cc_impl_add_compile_options(${target} ${flags})
endfunction()

function(cc_impl_add_compile_options target)
  foreach(flag IN LISTS ARGN)
    string(REPLACE ">" "$<ANGLE-R>" flag "${flag}")
    target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:C,CXX>:${flag}>")
  endforeach()
endfunction()

# The work that a project's targets share: its identity, its generated headers and its stub.
function(cc_impl_prepare_project mode project generated)
  get_property(prepared GLOBAL PROPERTY "CC_IMPL_STUB ${generated}" SET)
  if(prepared OR (mode STREQUAL "OFF" AND NOT CC_IMPL_DRIVER))
    return()
  endif()
  cc_impl_scan_sources("${PROJECT_SOURCE_DIR}" hash domains)
  set_property(GLOBAL PROPERTY "CC_IMPL_DOMAINS ${generated}" ${domains})
  set_property(GLOBAL PROPERTY "CC_IMPL_SOURCES ${generated}" ${hash})

  set(stub "${generated}/cc_stub.cpp")
  if(CMAKE_C_COMPILER_LOADED)
    set(stub "${generated}/cc_stub.c")
  endif()
  set_property(GLOBAL PROPERTY "CC_IMPL_STUB ${generated}" "${stub}")
  if(mode STREQUAL "COLLECT")
    file(CONFIGURE OUTPUT "${stub}"
      CONTENT "#define CC_IMPL_SOURCE_TEXT \"${project} ${hash}\"\n#include <cc/impl/itt_stub.h>\n")
  elseif(mode STREQUAL "ON")
    file(CONFIGURE OUTPUT "${stub}" CONTENT "#include <cc/impl/removed.h>\n")
    cc_impl_generate_headers(${project} ${hash} "${domains}" "${generated}")
  endif()

  if(CC_IMPL_DRIVER)
    cc_impl_tell_driver(${project} ${hash} "${generated}")
  endif()
endfunction()

# cc-build names a folder in CC_IMPL_DRIVER, and reads from it what goes into the manifest.
function(cc_impl_tell_driver project hash generated)
  set(language C)
  if(CMAKE_CXX_COMPILER_LOADED)
    set(language CXX)
  endif()
  file(APPEND "${CC_IMPL_DRIVER}/projects.txt"
    "project=${project}\nsources=${hash}\ngenerated=${generated}\n"
    "compiler_id=${CMAKE_${language}_COMPILER_ID}\n"
    "compiler_version=${CMAKE_${language}_COMPILER_VERSION}\n"
    "c_compiler=${CMAKE_C_COMPILER}\ncxx_compiler=${CMAKE_CXX_COMPILER}\nobjcopy=${CMAKE_OBJCOPY}\nar=${CMAKE_AR}\n"
    "build_type=${CMAKE_BUILD_TYPE}\nsystem=${CMAKE_SYSTEM_NAME}\nprocessor=${CMAKE_SYSTEM_PROCESSOR}\n"
    "target=${WHITTLE_TARGET_NAME}\n\n")
endfunction()

cmake_policy(POP)
