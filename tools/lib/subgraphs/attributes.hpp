// Separates attributes that configure an operator from those that hold learned data, such as vocabularies,
// labels, and the thresholds and leaves of trees. Learned data is replaced with made-up values.
#pragma once

#include "subgraphs/graph.hpp"

namespace tools::subgraphs {

bool is_learned(const Operation& node, const Attribute& attribute);

// The length of the list in which the node looks up its first input, or 0. Its keys become 0, 1, 2 and so on.
size_t key_count(const Operation& node);

// Gives a learned attribute made-up values of the same type and number.
void replace_values(Attribute& attribute, const std::string& seed);

// Drops the names of dimensions, and every other text, from the types in an attribute and at its body's
// ports.
void drop_names_in_types(Attribute& attribute);

}  // namespace tools::subgraphs
