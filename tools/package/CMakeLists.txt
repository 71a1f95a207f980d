tools_library(tools_package SOURCES manifest.cpp package.cpp reference.cpp LINK tools_support)
