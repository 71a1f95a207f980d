// Finds the first node whose result differs from the peer's.
#pragma once

#include "verify/check.hpp"
#include "verify/inspector.hpp"

namespace tools {

// `outputs` are those that differ. If no node can be named, the result's message says why.
Divergence find_divergence(const Inspector& inspector, const std::vector<std::string>& outputs);

// Names the node that makes a value, which is taken to be the first that differs.
Divergence divergence_at(const Lineage& lineage, const std::string& value);

}  // namespace tools
