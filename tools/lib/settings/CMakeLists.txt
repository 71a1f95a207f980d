tools_library(tools_settings SOURCES amount.cpp json_file.cpp LINK tools_stats tools_support)
