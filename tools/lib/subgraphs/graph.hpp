// An ONNX model in full. Values are numbered across all of its graphs, functions are inlined, and every
// constant belongs to the model, wherever it was written.
#pragma once

#include <map>
#include <optional>
#include <unordered_map>

#include "subgraphs/stored.hpp"

namespace tools::subgraphs {

using Id = uint32_t;
constexpr Id kAbsent = 0;

struct Operation;

struct Graph {
  struct Port {
    Id id = kAbsent;
    std::string type{};  // an encoded TypeProto, or empty
  };
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Operation> nodes;

  // Out of line, since Operation is not complete yet.
  Graph();
  Graph(const Graph& other);
  Graph(Graph&& other) noexcept;
  Graph& operator=(const Graph& other);
  Graph& operator=(Graph&& other) noexcept;
  ~Graph();
};

struct Attribute : proto::PlainValues {
  std::string name{};
  int32_t type = 0;
  std::optional<Stored> tensor{};
  std::optional<Graph> body{};
};

struct Operation {
  std::string op;
  std::vector<Id> inputs{};
  std::vector<Id> outputs{};
  std::vector<Attribute> attributes{};  // sorted
  std::string domain{};
  std::vector<Id> captures{};  // the outer values that its bodies use

  // Inputs that are present, then captures.
  [[nodiscard]] std::vector<Id> needs() const;
  [[nodiscard]] int64_t integer(const std::string& attribute, int64_t otherwise) const;
  [[nodiscard]] bool has_body() const;
  // Whether it draws random numbers, in which case no two runtimes agree on its results.
  [[nodiscard]] bool is_random() const;
};

struct FullModel {
  std::map<std::string, int64_t> opsets;  // by domain
  int64_t ir_version = 0;
  Graph graph;
  std::unordered_map<Id, Stored> constants;
  Id id_count = 1;
};

// Drops the nodes that no output needs, and orders the rest depth first, the longest branch first. Repeated
// blocks then come out in one piece and in the same order. Throws Error for a cycle.
void sort_nodes(Graph& graph);

// The values that a graph uses and does not make.
std::vector<Id> outer_values(const Graph& graph);

}  // namespace tools::subgraphs
