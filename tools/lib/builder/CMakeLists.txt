tools_library(tools_builder
  SOURCES annotated.cpp build_folder.cpp build_log.cpp compiler_cache.cpp debug_files.cpp describe.cpp folder_lock.cpp
    host.cpp link.cpp object_inputs.cpp project_kind.cpp rebuild.cpp recipe.cpp reference.cpp stage.cpp trimming.cpp
    users.cpp
  LINK tools_codegen tools_binary tools_policy tools_sources)
