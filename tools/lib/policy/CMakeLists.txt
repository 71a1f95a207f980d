tools_library(tools_policy SOURCES evidence.cpp gate_map.cpp policy.cpp LINK tools_package tools_settings tools_sources)
