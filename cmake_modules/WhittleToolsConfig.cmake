# For find_package(WhittleTools). This file is installed in lib/cmake/WhittleTools.
include("${CMAKE_CURRENT_LIST_DIR}/../../../share/whittle/src/cmake_modules/SelectiveBuild.cmake")
