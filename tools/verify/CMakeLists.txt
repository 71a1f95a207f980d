add_library(cc_witness MODULE witness.c)
tools_helper(cc_witness)

tools_command(cc-verify
  SOURCES against_peer.cpp allowance.cpp alone.cpp amplified.cpp archive.cpp cases.cpp check.cpp command.cpp data_sets.cpp
    divergence.cpp evidence.cpp fixed_draws.cpp inspector.cpp instruction_sets.cpp main.cpp models.cpp node_by_node.cpp
    noise.cpp rates.cpp second_look.cpp side.cpp sight.cpp vouching.cpp
  LINK tools_compare tools_runner tools_settings)
add_dependencies(cc-verify cc_witness)
