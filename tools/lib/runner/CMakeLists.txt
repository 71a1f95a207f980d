# cc-runner needs only the standard library, so that it can be built for any target.
add_executable(cc-runner engine.cpp main.cpp onnxruntime.cpp runtime.cpp value_file.cpp)
tools_common_settings(cc-runner)
target_include_directories(cc-runner PRIVATE "${TOOLS_RUNTIME_HEADERS}")
target_link_libraries(cc-runner PRIVATE ${CMAKE_DL_LIBS})
# A library of onnxruntime may bring a newer C++ runtime, which it would not get if ours were already loaded.
target_link_options(cc-runner PRIVATE -static-libstdc++ -static-libgcc)
tools_helper(cc-runner)

add_executable(cc-tracer tracer.cpp)
tools_common_settings(cc-tracer)
target_include_directories(cc-tracer PRIVATE "${TOOLS_GATE_HEADERS}")
tools_helper(cc-tracer)

tools_library(tools_runner
  SOURCES case_folders.cpp emulation.cpp jobs.cpp model_options.cpp peer.cpp trace.cpp value_file.cpp workloads.cpp
  LINK tools_inputs tools_package)
add_dependencies(tools_runner cc-runner cc-tracer)
