tools_library(tools_package
  SOURCES builtin_targets.cpp cache_limit.cpp environment.cpp gates.cpp manifest.cpp model_names.cpp operators.cpp
    package.cpp publish.cpp recipes.cpp stand_in.cpp target.cpp toolchains.cpp trust.cpp withheld.cpp
  LINK tools_settings tools_stats tools_support)

add_library(cc_redirect MODULE redirect.c)
tools_helper(cc_redirect)
add_dependencies(tools_package cc_redirect)
