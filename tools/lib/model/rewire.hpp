// Writes a copy of a model with different inputs and outputs, to expose its inner values. Everything else is
// copied byte for byte, so that a runtime treats the copy like the original.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "model/model.hpp"

namespace tools {

struct Rewiring {
  // Values of the main graph.
  std::vector<std::string> outputs;
  // Inner tensors that become inputs. The node that computed NAME now outputs replaced_name(NAME) instead.
  std::map<std::string, whittle_type> fed{};
  // Encoded fields of a GraphProto that take the place of nodes, by the first output of each.
  std::map<std::string, std::string> nodes{};
};

std::string replaced_name(const std::string& value);

// Writes the copy into `folder`, beside copies of its external weights, and returns its path. It replaces any
// earlier copy there. Throws Error.
std::filesystem::path write_rewired(const std::filesystem::path& file, const Model& model,
                                    const Rewiring& rewiring, const std::filesystem::path& folder);

}  // namespace tools
