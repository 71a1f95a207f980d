# The commands, and the libraries behind them. A library uses only those that are listed before it.

find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3 REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)

# The commands load a runtime with dlopen, so they need only its headers.
set(TOOLS_RUNTIME_HEADERS "${CMAKE_CURRENT_SOURCE_DIR}/../runtime/include")
set(TOOLS_GATE_HEADERS "${CMAKE_CURRENT_SOURCE_DIR}/../itt_stubs/include")

function(tools_common_settings target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow)
  target_include_directories(${target} PUBLIC "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/lib")
endfunction()

# tools_library(NAME SOURCES file... [LINK library...])
function(tools_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINK")
  add_library(${name} STATIC ${arg_SOURCES})
  tools_common_settings(${name})
  target_link_libraries(${name} PUBLIC ${arg_LINK})
endfunction()

# tools_command(NAME SOURCES file... [LINK library...]) puts NAME in bin/, when built and when installed.
function(tools_command name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINK")
  add_executable(${name} ${arg_SOURCES})
  tools_common_settings(${name})
  target_link_libraries(${name} PRIVATE tools_support ${arg_LINK})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/bin")
  install(TARGETS ${name} RUNTIME DESTINATION bin)
endfunction()

# Puts a program or module that only the commands use in lib/whittle/, when built and when installed.
function(tools_helper target)
  set_target_properties(${target} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/lib/whittle"
    LIBRARY_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/lib/whittle")
  install(TARGETS ${target} DESTINATION lib/whittle)
endfunction()

foreach(library stats codegen support zip sources settings package policy values model inputs runner compare binary archive
    builder size verify collect annotate subgraphs pipeline)
  add_subdirectory(lib/${library})
endforeach()
add_subdirectory(commands)
