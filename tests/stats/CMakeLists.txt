whittle_add_gtest(stats_test SOURCES stats_test.cpp LIBRARIES tools_stats)
