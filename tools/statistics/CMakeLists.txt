tools_command(cc-stats SOURCES actions.cpp main.cpp LINK tools_policy)
