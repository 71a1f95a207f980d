tools_command(cc-collect SOURCES collect.cpp main.cpp stats_files.cpp LINK tools_runner tools_stats)
