tools_command(cc-build
  SOURCES annotated.cpp build_folder.cpp build_log.cpp compiler_cache.cpp config.cpp debug_files.cpp describe.cpp
    extension.cpp folder_lock.cpp host.cpp keep.cpp main.cpp make_package.cpp object_inputs.cpp output_lock.cpp
    recipe.cpp release.cpp selection.cpp stage.cpp verification.cpp workload.cpp
  LINK tools_archive tools_elf tools_codegen tools_policy tools_runner tools_sources)
add_dependencies(cc-build cc-codegen)
