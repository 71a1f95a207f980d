tools_command(cc-subgraphs
  SOURCES case_maker.cpp extract.cpp fusions.cpp graph.cpp graph_reader.cpp graph_writer.cpp main.cpp probe.cpp repeats.cpp
    roles.cpp seeded.cpp stored.cpp suite.cpp versions.cpp view.cpp
  LINK tools_runner tools_settings)
target_include_directories(cc-subgraphs PRIVATE "${PROTOZERO_INCLUDE_DIR}")
