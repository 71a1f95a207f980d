// Turns a piece of a graph back into an ONNX model.
#pragma once

#include "subgraphs/graph.hpp"

namespace tools::subgraphs {

// A model to be written. Its values are renamed in order of appearance, so nothing of the source's names
// remains.
struct Draft {
  Graph graph;
  std::vector<std::pair<Id, Tensor>> constants;
};

// `source` gives the opsets.
std::string model_proto(const Draft& draft, const FullModel& source);

// Returns the value under the name that model_proto() gives to the input with this index.
Value named_input(Value value, size_t index);

// Encodes the attribute without its graph body.
std::string attribute_proto(const Attribute& attribute);

}  // namespace tools::subgraphs
