# The ONNX runtime as a target of the user's own build. See docs/cmake.md.
#
#   whittle_add_runtime(NAME MODELS file... [STATS ...] [KEEP ...] [ISA ...] [STATIC | SHARED] ...)
#
# cc-build makes and verifies the package in a build of its own, so none of its settings reach the parent.
include_guard(GLOBAL)
cmake_policy(PUSH)
cmake_policy(VERSION 3.22)

include("${CMAKE_CURRENT_LIST_DIR}/impl/ParentToolchain.cmake")

# Defines WhittleTools::cc-build and the others. Any further argument is a target that builds them.
function(cc_impl_import_commands prefix)
  if(TARGET WhittleTools::cc-build)
    return()
  endif()
  set_property(GLOBAL PROPERTY CC_IMPL_TOOLS_PREFIX "${prefix}")
  foreach(command cc-build cc-collect cc-size cc-verify)
    add_executable(WhittleTools::${command} IMPORTED GLOBAL)
    set_target_properties(WhittleTools::${command} PROPERTIES IMPORTED_LOCATION "${prefix}/bin/${command}")
    if(ARGN)
      add_dependencies(WhittleTools::${command} ${ARGN})
    endif()
  endforeach()
endfunction()

function(whittle_add_runtime name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "STATIC;SHARED;UNWIND_TABLES;PEER;ALLOW_UNVERIFIED" ""
    "MODELS;INPUTS;SHAPES;STATS;KEEP;ISA")
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "whittle_add_runtime(${name}) does not know '${arg_UNPARSED_ARGUMENTS}'. Put MODELS before models.")
  elseif(NOT arg_MODELS AND NOT arg_STATS AND NOT arg_KEEP)
    message(FATAL_ERROR "whittle_add_runtime(${name}) needs MODELS, STATS or KEEP.")
  elseif(arg_STATIC AND arg_SHARED)
    message(FATAL_ERROR "whittle_add_runtime(${name}) is either STATIC or SHARED.")
  endif()
  foreach(paths arg_MODELS arg_INPUTS arg_STATS)
    list(TRANSFORM ${paths} PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/" REGEX "^[^/]")
  endforeach()

  # Each runtime has symbols of its own, so that a program can have several.
  string(MAKE_C_IDENTIFIER "whittle_${name}" library)
  set(work "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${name}_package.dir")
  set(package "${CMAKE_CURRENT_BINARY_DIR}/${library}")
  cc_impl_parent_toolchain("${work}" arguments watched)
  list(APPEND arguments ${arg_STATS} --name ${library} -o "${package}")
  foreach(option IN ITEMS "MODELS;-m" "INPUTS;-i" "SHAPES;--shape" "KEEP;--keep")
    list(POP_FRONT option keyword)
    foreach(value IN LISTS arg_${keyword})
      list(APPEND arguments ${option} "${value}")
    endforeach()
  endforeach()
  if(arg_ISA)
    list(JOIN arg_ISA "," sets)
    list(APPEND arguments --isa ${sets})
  endif()
  foreach(option IN ITEMS "UNWIND_TABLES;--unwind-tables" "ALLOW_UNVERIFIED;--allow-unverified" "PEER;--peer")
    list(POP_FRONT option keyword)
    if(arg_${keyword})
      list(APPEND arguments ${option})
    endif()
  endforeach()

  if(arg_SHARED OR (BUILD_SHARED_LIBS AND NOT arg_STATIC))
    set(file "${package}/lib/lib${library}.so")
    add_library(${name} SHARED IMPORTED GLOBAL)
    set_target_properties(${name} PROPERTIES IMPORTED_SONAME "lib${library}.so")
  else()
    set(file "${package}/lib/lib${library}.a")
    add_library(${name} STATIC IMPORTED GLOBAL)
    set_target_properties(${name} PROPERTIES INTERFACE_LINK_LIBRARIES "m;-pthread")
  endif()
  # CMake wants an imported target's folder of headers to exist already.
  file(MAKE_DIRECTORY "${package}/include")
  set_target_properties(${name} PROPERTIES
    IMPORTED_LOCATION "${file}" INTERFACE_INCLUDE_DIRECTORIES "${package}/include" WHITTLE_PACKAGE "${package}")

  set(products "${file}")
  foreach(header whittle.h whittle.hpp xtensor.hpp)
    list(APPEND products "${package}/include/whittle/${header}" "${package}/include/${library}/${header}")
  endforeach()
  get_property(prefix GLOBAL PROPERTY CC_IMPL_TOOLS_PREFIX)
  list(APPEND watched ${arg_MODELS} ${arg_INPUTS} ${arg_STATS})
  set(settings "")
  foreach(variable name prefix arguments watched products)
    string(APPEND settings "set(${variable} [==[${${variable}}]==])\n")
  endforeach()
  file(WRITE "${work}/settings.cmake" "${settings}")

  # This runs in every build and compares contents, since a model that is swapped may be older than the package.
  add_custom_target(${name}_package
    COMMAND "${CMAKE_COMMAND}" "-Dwork=${work}" -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/impl/UpdateRuntime.cmake"
    DEPENDS ${arg_MODELS} ${arg_INPUTS} BYPRODUCTS ${products} COMMENT "Checking the runtime ${name}"
    USES_TERMINAL VERBATIM)
  add_dependencies(${name}_package WhittleTools::cc-build)
  add_dependencies(${name} ${name}_package)
endfunction()

cmake_policy(POP)
