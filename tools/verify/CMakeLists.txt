add_library(cc_witness MODULE witness.c)
tools_helper(cc_witness)

tools_command(cc-verify
  SOURCES alone.cpp cases.cpp check.cpp command.cpp evidence.cpp file_watch.cpp instruction_sets.cpp main.cpp models.cpp
    rates.cpp
  LINK tools_compare tools_runner tools_settings)
add_dependencies(cc-verify cc_witness)
