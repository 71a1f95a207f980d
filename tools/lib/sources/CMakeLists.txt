tools_library(tools_sources
  SOURCES copy.cpp freshness.cpp gate_text.cpp repository.cpp stand_in.cpp surroundings.cpp
  LINK tools_support)
