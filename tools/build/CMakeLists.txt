tools_command(cc-build
  SOURCES build_folder.cpp build_log.cpp describe.cpp folder_lock.cpp main.cpp model_steps.cpp publish.cpp
    recipe.cpp
  LINK tools_package tools_stats nlohmann_json::nlohmann_json)
add_dependencies(cc-build cc-codegen)
