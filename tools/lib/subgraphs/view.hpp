// One graph of a model, as written or with its constants folded, and the pieces that are cut from it.
#pragma once

#include <set>

#include "subgraphs/probe.hpp"

namespace tools::subgraphs {

// A model, and what was seen on inputs of one size and, if its shapes are not fixed, of another.
struct Subject {
  FullModel model;
  Facts facts;
  Facts larger;

  // With -1 for a size that differed between the two.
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
  // An output of the graph has size() among them.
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

  // Patterns need share only 90% of their operators and their boundary.
  [[nodiscard]] bool matches(const Identity& other) const;
};

struct Piece {
  // Of a fused group, only the last values are outputs, since any other would keep it from being fused.
  Piece(const View& graph_view, const std::string& extractor, Nodes members);

  const View* view;
  Nodes nodes;
  std::vector<Id> inputs;
  std::vector<Id> constants;
  std::vector<Id> outputs;
  Identity identity;
};

}  // namespace tools::subgraphs
