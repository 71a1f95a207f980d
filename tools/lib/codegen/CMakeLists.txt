tools_library(tools_codegen SOURCES gate_records.cpp headers.cpp selection.cpp LINK tools_stats)
