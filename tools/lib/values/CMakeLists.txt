tools_library(tools_values SOURCES element_type.cpp npy.cpp npz.cpp unicode.cpp LINK tools_support tools_zip)
target_include_directories(tools_values PUBLIC "${TOOLS_RUNTIME_HEADERS}")
