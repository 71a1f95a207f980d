# WebAssembly that uses threads where a page is cross-origin isolated, and in node.
include("${CMAKE_CURRENT_LIST_DIR}/wasm32.cmake")
string(APPEND CMAKE_C_FLAGS_INIT " -matomics")
string(APPEND CMAKE_CXX_FLAGS_INIT " -matomics")
set(WHITTLE_WEB_THREADS ON)
