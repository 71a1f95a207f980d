// A copy of a model with other inputs and outputs, to look at the values inside it. All else keeps its bytes,
// so that a runtime reads it as it reads the original.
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
  // Tensors that become inputs. What their nodes make is then called replaced_name(NAME).
  std::map<std::string, whittle_type> fed{};
};

std::string replaced_name(const std::string& value);

// Writes it into `folder`, beside copies of its external weights, and returns its path. It replaces the last
// one there. Throws Error.
std::filesystem::path write_rewired(const std::filesystem::path& file, const Model& model,
                                    const Rewiring& rewiring, const std::filesystem::path& folder);

}  // namespace tools
