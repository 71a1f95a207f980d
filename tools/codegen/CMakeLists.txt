tools_library(tools_codegen SOURCES gate_records.cpp headers.cpp selection.cpp LINK tools_stats)

add_executable(cc-codegen main.cpp)
tools_common_settings(cc-codegen)
target_link_libraries(cc-codegen PRIVATE tools_codegen)
target_compile_definitions(cc-codegen PRIVATE WHITTLE_VERSION="${PROJECT_VERSION}")
install(TARGETS cc-codegen RUNTIME DESTINATION bin)
