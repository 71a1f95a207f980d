add_library(cc_collector MODULE itt_api.cpp recorder.cpp stats_file.cpp ../tools/lib/stats/csv.cpp
  ../tools/lib/stats/row.cpp)
target_include_directories(cc_collector PRIVATE ../itt_stubs/include ../tools/lib)
set_target_properties(cc_collector PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/lib/whittle")
target_compile_options(cc_collector PRIVATE -O2 -fvisibility=hidden -ffunction-sections)
# It is loaded into other people's programs, so it brings no libstdc++ that could clash with theirs, and it
# stays loaded until exit, when it writes the times.
target_link_options(cc_collector PRIVATE -static-libstdc++ -static-libgcc
  "LINKER:--version-script,${CMAKE_CURRENT_SOURCE_DIR}/exports.map" LINKER:-z,nodelete LINKER:--gc-sections)
find_package(Threads REQUIRED)
target_link_libraries(cc_collector PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
install(TARGETS cc_collector LIBRARY DESTINATION lib/whittle)
