tools_library(tools_package SOURCES environment.cpp manifest.cpp model_names.cpp package.cpp reference.cpp LINK tools_support)
