# pip installs this as lib/cmake/WhittleTools/WhittleToolsConfig.cmake, where find_package looks if the environment's
# bin/ is on PATH. The toolchain itself is inside the Python package.
execute_process(COMMAND "${CMAKE_CURRENT_LIST_DIR}/../../../bin/cc-build" --print-prefix
  OUTPUT_VARIABLE _whittle_prefix OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
include("${_whittle_prefix}/lib/cmake/WhittleTools/WhittleToolsConfig.cmake")
