tools_library(tools_package
  SOURCES environment.cpp gates.cpp manifest.cpp model_names.cpp package.cpp publish.cpp rebuild.cpp reference.cpp
    toolchains.cpp withheld.cpp
  LINK tools_settings tools_stats tools_support)
