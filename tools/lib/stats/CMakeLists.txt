# This folder and codegen/ use nothing else from tools/, because SelectiveBuild.cmake compiles them on
# machines that have only a compiler.
find_package(Iconv REQUIRED)
tools_library(tools_stats
  SOURCES csv.cpp csv_reader.cpp inputs.cpp manifest_reader.cpp migration.cpp reader.cpp row.cpp saved_text.cpp stats.cpp
    writer.cpp
  LINK Iconv::Iconv nlohmann_json::nlohmann_json)
