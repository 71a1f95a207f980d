// A view is one graph of a model, as written or with its constants folded. A piece is a group of its nodes
// that is cut out to become a test case.
#pragma once

#include <set>

#include "subgraphs/probe.hpp"

namespace tools::subgraphs {

// A model, with the facts from probing it. If its shapes are not fixed, `larger` is from a run on larger
// inputs.
struct Subject {
  FullModel model;
  Facts facts;
  Facts larger;

  // The value's shape, with -1 for each size that differed between the two runs.
  [[nodiscard]] Shape general_shape(Id value) const;
};

// Indices of a view's nodes, ascending.
using Nodes = std::vector<size_t>;

class View {
 public:
  View(const Subject& subject, const Graph& graph, bool folded);

  [[nodiscard]] const Subject& subject() const { return subject_; }
  [[nodiscard]] size_t size() const { return nodes_.size(); }
  [[nodiscard]] const Operation& node(size_t index) const { return *nodes_[index]; }
  // A hash of the operator, its version and attributes, its values' types and ranks, and which inputs are
  // constant.
  [[nodiscard]] const std::string& label(size_t index) const { return labels_[index]; }
  [[nodiscard]] bool is_constant(Id value) const;
  [[nodiscard]] std::optional<size_t> producer(Id value) const;
  // The nodes that use the value. For an output of the graph, the list includes size().
  [[nodiscard]] const Nodes& consumers(Id value) const;

 private:
  [[nodiscard]] std::string describe(const Operation& node) const;

  const Subject& subject_;
  bool folded_;
  std::vector<const Operation*> nodes_;
  std::vector<std::string> labels_;
  std::unordered_map<Id, size_t> producers_;
  std::unordered_map<Id, Nodes> consumers_;
};

// What tells one piece from another.
struct Identity {
  std::string extractor;
  bool dynamic = false;
  std::string hash{};  // of the labels and how they are connected
  std::multiset<std::string> labels{};
  std::string boundary{};  // the operators at its inputs and outputs

  // Two patterns match if they have the same boundary and share 90% of their operators.
  [[nodiscard]] bool matches(const Identity& other) const;
};

struct Piece {
  // For a fused group, only the final values become outputs, since exposing any other would prevent the
  // fusion.
  Piece(const View& graph_view, const std::string& extractor, Nodes members);

  const View* view;
  Nodes nodes;
  std::vector<Id> inputs;
  std::vector<Id> constants;
  std::vector<Id> outputs;
  Identity identity;
};

}  // namespace tools::subgraphs
