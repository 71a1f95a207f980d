// Decides which values carry structure, such as shapes and axes, and may be copied into a case. All other
// values are treated as the user's private data.
#pragma once

#include <span>

#include "subgraphs/probe.hpp"

namespace tools::subgraphs {

// How some nodes, and the bodies inside them, use a value.
struct Role {
  bool structure = false;        // it is a shape, axes, pads or the like
  bool feeds_structure = false;  // such a value is computed from it
  bool quantized = false;        // it is data or a scale of a quantized operator
  bool divisor = false;
  std::optional<std::pair<Id, int64_t>> indexes{};  // a table and its axis
  const Operation* places_for = nullptr;            // the node that takes it as coordinates
  size_t keys = 0;                                  // the length of the list that it is looked up in
};

using Roles = std::unordered_map<Id, Role>;

// `nodes` are in the order in which they run.
Roles find_roles(std::span<const Operation* const> nodes, const Facts& facts);

// Whether the tensor's elements must be kept as they are, because other values would change what the piece
// does.
bool carries_structure(const Tensor& tensor, const Role& role);

}  // namespace tools::subgraphs
