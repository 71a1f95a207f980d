# The full and the instrumented runtime. cc-build makes them, so they differ from a user's package in their
# gates alone.
include(cmake_modules/impl/ScanSources.cmake)
cc_impl_escape_glob("${PROJECT_SOURCE_DIR}" pattern)
file(GLOB_RECURSE runtime_inputs CONFIGURE_DEPENDS
  "${pattern}/runtime/*" "${pattern}/itt_stubs/*" "${pattern}/cmake_modules/*" "${pattern}/python/*.py")

set(environment "CC=${CMAKE_C_COMPILER}${CMAKE_C_COMPILER_ARG1}" "CXX=${CMAKE_CXX_COMPILER}${CMAKE_CXX_COMPILER_ARG1}"
  CMAKE_TOOLCHAIN_FILE= CMAKE_BUILD_TYPE=)
foreach(language C CXX)
  if(CMAKE_${language}_COMPILER_LAUNCHER)
    string(REPLACE ";" "$<SEMICOLON>" launcher "${CMAKE_${language}_COMPILER_LAUNCHER}")
    list(APPEND environment "CMAKE_${language}_COMPILER_LAUNCHER=${launcher}")
  endif()
endforeach()

# It speeds up the Python module's calls of any package. A stand-in has it built in.
add_library(whittle_python MODULE runtime/bindings/python_run.cpp)
target_include_directories(whittle_python PRIVATE runtime/include)
target_compile_options(whittle_python PRIVATE -O2 -fno-exceptions -fno-strict-aliasing -fno-asynchronous-unwind-tables)
target_link_options(whittle_python PRIVATE LINKER:--as-needed,-z,noseparate-code)
tools_helper(whittle_python)
add_dependencies(cc-build whittle_python)

function(whittle_runtime_package name mode)
  set(package "${PROJECT_BINARY_DIR}/lib/whittle/${name}")
  set(cache "${PROJECT_BINARY_DIR}/runtime/${name}")
  file(MAKE_DIRECTORY "${cache}")
  file(CREATE_LINK builds/latest/build/compile_commands.json "${cache}/compile_commands.json" SYMBOLIC)
  add_custom_command(OUTPUT "${package}/share/whittle/manifest.json"
    COMMAND "${CMAKE_COMMAND}" -E env ${environment} "WHITTLE_CACHE=${cache}"
      $<TARGET_FILE:cc-build> --mode ${mode} ${ARGN} -o "${package}"
      -DCMAKE_EXPORT_COMPILE_COMMANDS=ON "-DCMAKE_COMPILE_WARNING_AS_ERROR=${WHITTLE_WERROR}"
    DEPENDS cc-build ${runtime_inputs}
    COMMENT "Building the ${name} runtime"
    USES_TERMINAL VERBATIM)
  add_custom_target(runtime_${name} ALL DEPENDS "${package}/share/whittle/manifest.json")
  if(SKBUILD)
    # auditwheel takes a file of debug information for a library, and fails on it.
    set(left_out PATTERN debug EXCLUDE)
  endif()
  install(DIRECTORY "${package}" DESTINATION lib/whittle USE_SOURCE_PERMISSIONS ${left_out})
endfunction()

whittle_runtime_package(full off)
whittle_runtime_package(instrumented collect)
# These come after the others, so that ccache has nearly all of their objects.
whittle_runtime_package(full-onnxruntime off --api onnxruntime)
whittle_runtime_package(instrumented-onnxruntime collect --api onnxruntime)
add_dependencies(runtime_full-onnxruntime runtime_full)
add_dependencies(runtime_instrumented-onnxruntime runtime_instrumented)
add_custom_target(runtime_packages)
add_dependencies(runtime_packages runtime_full-onnxruntime runtime_instrumented-onnxruntime)
