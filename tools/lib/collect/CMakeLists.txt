tools_library(tools_collect SOURCES collect.cpp journal.cpp run_records.cpp stats_files.cpp LINK tools_runner tools_stats)
target_include_directories(tools_collect PRIVATE "${TOOLS_GATE_HEADERS}")
