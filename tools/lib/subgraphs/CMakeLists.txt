tools_library(tools_graph SOURCES graph.cpp graph_reader.cpp graph_writer.cpp stored.cpp LINK tools_model)
target_include_directories(tools_graph PUBLIC "${PROTOZERO_INCLUDE_DIR}")

tools_library(tools_subgraphs
  SOURCES attributes.cpp case_maker.cpp extract.cpp fusions.cpp places.cpp probe.cpp repeats.cpp roles.cpp
    seeded.cpp suite.cpp tolerance.cpp versions.cpp view.cpp
  LINK tools_graph tools_runner tools_settings)
