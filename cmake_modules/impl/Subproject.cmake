# Whittle inside another project, as with FetchContent. The commands run on this machine whatever the parent is
# compiled for, so they get a build of their own, which starts when a target first needs them.
cmake_policy(VERSION 3.22)
include("${CMAKE_CURRENT_LIST_DIR}/../SelectiveBuild.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/../AddRuntime.cmake")

set(prefix "${CMAKE_CURRENT_BINARY_DIR}/toolchain")
set(environment --unset=CFLAGS --unset=CXXFLAGS --unset=LDFLAGS --unset=CMAKE_TOOLCHAIN_FILE --unset=CMAKE_BUILD_TYPE
  --unset=MAKEFLAGS --unset=CC --unset=CXX)
if(CC_HOST_CXX_COMPILER)
  list(APPEND environment "CXX=${CC_HOST_CXX_COMPILER}")
endif()
set(options -G "Unix Makefiles")
find_program(ninja ninja NO_CACHE NO_CMAKE_FIND_ROOT_PATH)
if(ninja)
  set(options -G Ninja)
endif()
find_program(ccache ccache NO_CACHE NO_CMAKE_FIND_ROOT_PATH)
if(ccache)
  list(APPEND options "-DCMAKE_CXX_COMPILER_LAUNCHER=${ccache}")
endif()
cmake_host_system_information(RESULT jobs QUERY NUMBER_OF_LOGICAL_CORES)
if(DEFINED ENV{CMAKE_BUILD_PARALLEL_LEVEL})
  set(jobs $ENV{CMAKE_BUILD_PARALLEL_LEVEL})
endif()

set(cmake "${CMAKE_COMMAND}" -E env ${environment} "${CMAKE_COMMAND}")
add_custom_command(OUTPUT "${prefix}/configured"
  COMMAND ${cmake} -S "${CMAKE_CURRENT_SOURCE_DIR}" -B "${prefix}" ${options} -DBUILD_TESTING=OFF --log-level=WARNING
  COMMAND "${CMAKE_COMMAND}" -E touch "${prefix}/configured"
  COMMENT "Configuring Whittle's commands" USES_TERMINAL VERBATIM)
add_custom_target(whittle_tools
  COMMAND ${cmake} --build "${prefix}" --parallel ${jobs} --target runtime_packages cc_collector cc-collect cc-size cc-verify
  DEPENDS "${prefix}/configured"
  BYPRODUCTS "${prefix}/bin/cc-build" "${prefix}/bin/cc-collect" "${prefix}/bin/cc-size" "${prefix}/bin/cc-verify"
  COMMENT "Checking Whittle's commands" USES_TERMINAL VERBATIM)
cc_impl_import_commands("${prefix}" whittle_tools)
