whittle_add_gtest(tools_test
  SOURCES compare_test.cpp inputs_test.cpp package_test.cpp support_test.cpp
  LIBRARIES tools_compare tools_inputs tools_package)
whittle_add_gtest(stats_test SOURCES stats_test.cpp LIBRARIES tools_stats)
