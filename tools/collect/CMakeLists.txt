tools_command(cc-collect SOURCES collect.cpp journal.cpp main.cpp stats_files.cpp LINK tools_runner tools_stats)
target_include_directories(cc-collect PRIVATE ../../itt_stubs/include)
