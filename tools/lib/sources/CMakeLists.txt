tools_library(tools_sources
  SOURCES cmake_text.cpp copy.cpp freshness.cpp gate_text.cpp repository.cpp stand_in.cpp surroundings.cpp
  LINK tools_support)
