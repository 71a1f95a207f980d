add_library(cc_witness MODULE witness.c)
tools_helper(cc_witness)

tools_command(cc-verify
  SOURCES cases.cpp check.cpp command.cpp evidence.cpp file_watch.cpp instruction_sets.cpp main.cpp models.cpp
  LINK tools_compare tools_runner)
add_dependencies(cc-verify cc_witness)
