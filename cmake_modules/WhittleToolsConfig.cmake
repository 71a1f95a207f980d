# For find_package(WhittleTools). This file is installed in lib/cmake/WhittleTools.
# Links are followed first, since /lib is one to /usr/lib on many systems.
get_filename_component(_whittle_prefix "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(_whittle_prefix "${_whittle_prefix}/../../.." ABSOLUTE)
include("${_whittle_prefix}/share/whittle/src/cmake_modules/SelectiveBuild.cmake")
include("${_whittle_prefix}/share/whittle/src/cmake_modules/AddRuntime.cmake")
cc_impl_import_commands("${_whittle_prefix}")
unset(_whittle_prefix)
