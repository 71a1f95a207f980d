# With WHITTLE_STAND_IN=onnxruntime, the library has onnxruntime's C API too, and the package has a Python module
# of that name.
set(WHITTLE_STAND_IN "" CACHE STRING "The API to stand in for: onnxruntime, or empty for none")
set(WHITTLE_ONNXRUNTIME_VERSION 1.26.0)
if(WHITTLE_STAND_IN AND NOT WHITTLE_STAND_IN STREQUAL "onnxruntime")
  message(FATAL_ERROR "WHITTLE_STAND_IN is '${WHITTLE_STAND_IN}'. It must be onnxruntime, or empty.")
elseif(WHITTLE_STAND_IN AND NOT WHITTLE_NAME STREQUAL "whittle")
  message(FATAL_ERROR "A stand-in has onnxruntime's name, so it takes no other.")
elseif(WHITTLE_STAND_IN AND (APPLE OR WHITTLE_FOR_WEB))
  message(FATAL_ERROR "--api is for Linux and Windows. A package for the web has onnxruntime-web's API without it.")
endif()

# Sets `out` to the targets to link, and WHITTLE_OTHER_EXPORTS to what they export beyond whittle.h.
function(whittle_add_stand_in out)
  if(NOT WHITTLE_STAND_IN)
    return()
  endif()
  whittle_object_library(whittle_stand_in "${WHITTLE_SMALLEST}" stand_in/table.cpp)
  set(exports OrtGetApiBase OrtSessionOptionsAppendExecutionProvider_CPU)
  if(NOT WIN32)
    target_sources(whittle_stand_in PRIVATE bindings/python_run.cpp)
    list(APPEND exports whittle_python_run)
  endif()
  target_compile_definitions(whittle_stand_in PRIVATE WHITTLE_ONNXRUNTIME_VERSION="${WHITTLE_ONNXRUNTIME_VERSION}")
  # It reads one block of memory as arrays of several types.
  target_compile_options(whittle_stand_in PRIVATE -fno-strict-aliasing)
  set(${out} whittle_stand_in PARENT_SCOPE)
  set(WHITTLE_OTHER_EXPORTS ${exports} PARENT_SCOPE)
endfunction()

function(whittle_install_link name target)
  string(MAKE_C_IDENTIFIER "${name}" unique)
  cmake_path(GET name PARENT_PATH folder)
  cmake_path(GET name FILENAME file)
  file(CREATE_LINK ${target} "${WHITTLE_GENERATED}/${unique}" SYMBOLIC)
  install(FILES "${WHITTLE_GENERATED}/${unique}" DESTINATION ${folder} RENAME ${file})
endfunction()

# The library is one file under several names, so that copying it over a program's own is all that it takes.
function(whittle_install_stand_in)
  set_target_properties(whittle PROPERTIES OUTPUT_NAME onnxruntime SOVERSION 1)
  whittle_install_link(lib/libwhittle.so libonnxruntime.so.1)
  whittle_install_link(python/onnxruntime/capi/libonnxruntime.so ../../../lib/libonnxruntime.so.1)

  file(REAL_PATH "${PROJECT_SOURCE_DIR}/../python" python)
  install(DIRECTORY "${python}/stand_in/onnxruntime" DESTINATION python FILES_MATCHING PATTERN "*.py"
    PATTERN __pycache__ EXCLUDE)
  # A private copy, so that it needs no other package and clashes with none.
  install(DIRECTORY "${python}/whittle/" DESTINATION python/onnxruntime/_whittle FILES_MATCHING PATTERN "_*.py"
    PATTERN _commands.py EXCLUDE PATTERN __pycache__ EXCLUDE)
  # Applications ask importlib.metadata whether onnxruntime is installed. The local part of the version makes pip
  # take a wheel of it for newer than the real one.
  set(version ${WHITTLE_ONNXRUNTIME_VERSION}+whittle.${PROJECT_VERSION})
  file(CONFIGURE OUTPUT "${WHITTLE_GENERATED}/METADATA"
    CONTENT "Metadata-Version: 2.1\nName: onnxruntime\nVersion: ${version}\n")
  install(FILES "${WHITTLE_GENERATED}/METADATA" DESTINATION python/onnxruntime-${version}.dist-info)
endfunction()
