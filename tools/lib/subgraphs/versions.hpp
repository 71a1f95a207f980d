#pragma once

#include <cstdint>
#include <string>

namespace tools::subgraphs {

// The opset in which the operator last changed, up to `opset`. For one outside the standard, `opset` itself.
int64_t operator_version(const std::string& op, int64_t opset);

}  // namespace tools::subgraphs
