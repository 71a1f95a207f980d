// Which values carry structure, and which were learned.
#pragma once

#include "subgraphs/graph.hpp"

namespace tools::subgraphs {

// How some nodes, and the bodies inside them, use a value.
struct Role {
  bool structure = false;  // other values would change what the operator does, or be invalid
  bool quantized = false;  // it is data or a scale of a quantized operator
  std::optional<std::pair<Id, int64_t>> indexes{};  // a table and its axis
};

using Roles = std::unordered_map<Id, Role>;

void add_roles(const Operation& node, Roles& roles);

// Whether the elements have to stay as they are for the piece to be the same piece.
bool carries_structure(const Tensor& tensor, const Role& role);

// The classical machine learning operators hold their weights in attributes.
bool is_learned(const Operation& node, const Attribute& attribute);

}  // namespace tools::subgraphs
