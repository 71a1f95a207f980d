tools_library(tools_support
  SOURCES cache_entries.cpp command_line.cpp files.cpp input_relay.cpp layout.cpp process.cpp report.cpp sha256.cpp
    table.cpp text.cpp
  LINK fmt::fmt nlohmann_json::nlohmann_json)
target_link_libraries(tools_support PRIVATE CLI11::CLI11 OpenSSL::Crypto)
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_DEFINITIONS "WHITTLE_VERSION=\"${PROJECT_VERSION}\"")
