tools_library(tools_inputs SOURCES columns.cpp generate.cpp given.cpp shapes.cpp usage.cpp LINK tools_model)
