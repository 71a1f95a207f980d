find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)

file(READ page.html page)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.html)
file(CONFIGURE OUTPUT page.inc CONTENT "R\"page(@page@)page\"\n" @ONLY)

tools_library(tools_size
  SOURCES attribution.cpp baseline.cpp breakdown.cpp change.cpp check_size.cpp comparison.cpp compressed.cpp
    debug_search.cpp gate_costs.cpp history.cpp html.cpp json.cpp junit.cpp links.cpp markdown.cpp measures.cpp
    size_report.cpp subject.cpp tables.cpp verdicts.cpp verification.cpp
  LINK tools_builder tools_binary tools_settings Threads::Threads ZLIB::ZLIB)
target_include_directories(tools_size PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
