find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

tools_library(tools_model SOURCES external.cpp lineage.cpp map_proto.cpp model.cpp peer_faults.cpp proto.cpp
    rewire.cpp type_proto.cpp value_proto.cpp wire.cpp
  LINK tools_values)
target_include_directories(tools_model PRIVATE "${PROTOZERO_INCLUDE_DIR}")
