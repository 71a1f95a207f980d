find_package(xtensor REQUIRED)

tools_library(tools_compare SOURCES compare.cpp describe.cpp distances.cpp ranged.cpp LINK tools_values)
target_link_libraries(tools_compare PRIVATE xtensor)
