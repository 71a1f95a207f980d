tools_command(cc-build
  SOURCES annotated.cpp build_folder.cpp build_log.cpp config.cpp debug_files.cpp describe.cpp extension.cpp
    folder_lock.cpp keep.cpp main.cpp make_package.cpp recipe.cpp release.cpp workload.cpp
  LINK tools_archive tools_elf tools_codegen tools_policy tools_runner)
add_dependencies(cc-build cc-codegen)
