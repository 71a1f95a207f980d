// The outline of an ONNX model: its inputs, outputs and nodes, without its weights.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "values/value.hpp"

namespace tools {

constexpr int64_t kUnknownSize = -1;

struct Dimension {
  int64_t size = kUnknownSize;
  std::string name{};
};

struct Port {
  std::string name;
  whittle_type type = WHITTLE_UNDEFINED;  // of a map, its values; undefined for a sparse tensor
  bool sequence = false;
  bool optional = false;
  std::optional<std::vector<Dimension>> dims{};  // nothing if the rank is unknown
  whittle_type key_type = WHITTLE_UNDEFINED;     // only of a map, or a sequence of maps
};

struct Node {
  struct List {
    std::vector<std::string> words;
    std::vector<double> numbers;
  };

  std::string op;
  std::vector<std::string> inputs{};
  std::vector<std::string> outputs{};
  std::map<std::string, int64_t> integers{};  // the attributes that are one integer
  std::string name{};
  std::string domain{};
  size_t owner = 0;  // the index of the main graph's node that is, or contains, this node
  // The attributes that are lists, only for the operators of ai.onnx.ml and for TfIdfVectorizer.
  std::map<std::string, List> lists{};

  [[nodiscard]] int64_t integer(const std::string& attribute, int64_t otherwise) const;
};

struct Model {
  std::vector<Port> inputs;       // without initializers
  std::vector<Port> overridable;  // inputs whose initializer is only their default
  std::vector<Port> outputs;
  std::vector<Node> nodes;  // those of the main graph, then those of control-flow bodies
  std::map<std::pair<std::string, std::string>, std::vector<Node>> functions;  // by domain and name
  std::unordered_map<std::string, Shape> shapes;        // where the file gives one; may hold kUnknownSize
  std::unordered_map<std::string, whittle_type> types;  // likewise
  std::unordered_map<std::string, double> scalars;      // constants of one element
  std::unordered_map<std::string, std::vector<int64_t>> index_lists;  // short constants of int64
  std::set<std::filesystem::path> data_files;  // of external weights, as the model spells them
};

// Throws Error.
Model read_model(const std::filesystem::path& file);

}  // namespace tools
