tools_command(cc-infer SOURCES infer.cpp main.cpp LINK tools_runner)
