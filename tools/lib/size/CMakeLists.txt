find_package(ZLIB REQUIRED)

file(READ page.html page)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.html)
file(CONFIGURE OUTPUT page.inc CONTENT "R\"page(@page@)page\"\n" @ONLY)

tools_library(tools_size
  SOURCES baseline.cpp breakdown.cpp check_size.cpp compressed.cpp gate_costs.cpp html.cpp junit.cpp markdown.cpp
    size_report.cpp sizes.cpp unseen.cpp verdicts.cpp verification.cpp
  LINK tools_builder tools_elf tools_settings ZLIB::ZLIB)
target_include_directories(tools_size PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
