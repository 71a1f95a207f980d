add_library(cc_witness MODULE witness.c)
tools_helper(cc_witness)

tools_library(tools_verify
  SOURCES against_peer.cpp allowance.cpp alone.cpp amplified.cpp archive.cpp branches.cpp cases.cpp check.cpp
    command.cpp command_peer.cpp data_sets.cpp divergence.cpp evidence.cpp fixed_draws.cpp inspector.cpp instruction_sets.cpp
    lost_exports.cpp models.cpp node_by_node.cpp noise.cpp rates.cpp second_look.cpp side.cpp sight.cpp verify.cpp vouching.cpp
  LINK tools_builder tools_compare tools_runner tools_settings)
add_dependencies(tools_verify cc_witness)
