// The messages of onnx.proto as plain data, with the one reader and writer of them that the tools have. Text
// and nested messages refer to the bytes that they were read from, so weights are never copied.
#pragma once

#include <string>

#include "model/wire.hpp"

namespace tools::proto {

// The field numbers that code outside this reader needs, to copy a model byte for byte.
constexpr uint32_t kModelGraph = 7;
constexpr uint32_t kGraphNode = 1;
constexpr uint32_t kGraphInput = 11;
constexpr uint32_t kGraphOutput = 12;
constexpr uint32_t kNodeOutput = 2;

// A TensorProto is read by value_proto.hpp.
struct SparseTensor {
  wire::Message values;
  wire::Message indices;
  std::vector<int64_t> shape;
};

// The values of an attribute that are neither tensors nor graphs.
struct PlainValues {
  std::optional<int64_t> integer{};
  std::optional<float> number{};
  std::optional<std::string> text{};
  std::vector<int64_t> integers{};
  std::vector<float> floats{};
  std::vector<std::string> texts{};
  std::optional<std::string> value_type{};  // an encoded TypeProto
};

struct Attribute : PlainValues {
  std::string_view name{};
  int32_t type = 0;
  std::string_view reference{};  // in a function: the caller's attribute that gives the value
  wire::Message tensor{};
  std::optional<SparseTensor> sparse{};
  wire::Message body{};  // left to read_graph(), so that deep nesting needs no deep stack
};

struct Node {
  std::string_view op{};
  std::string_view domain{};  // empty for the default one, however the file spells it
  std::string_view overload{};
  std::string_view name{};
  std::vector<std::string_view> inputs{};
  std::vector<std::string_view> outputs{};
  std::vector<Attribute> attributes{};
};

struct Port {
  std::string_view name;
  std::string type{};  // an encoded TypeProto, or empty
};

struct Graph {
  std::string_view name{};
  std::vector<Node> nodes{};
  std::vector<wire::Message> initializers{};
  std::vector<SparseTensor> sparse_initializers{};
  std::vector<Port> inputs{};
  std::vector<Port> outputs{};
  std::vector<Port> inner_values{};
};

struct Opset {
  std::string_view domain;
  int64_t version = 0;
};

struct Function {
  std::string_view name;
  std::string_view domain;
  std::string_view overload;
  std::vector<std::string_view> inputs;
  std::vector<std::string_view> outputs;
  std::vector<Attribute> defaults;
  std::vector<Node> nodes;
  std::vector<Opset> opsets;
};

struct Model {
  int64_t ir_version = 0;
  std::string_view producer{};
  std::vector<Opset> opsets{};
  std::vector<Function> functions{};
  wire::Message graph{};
};

// These throw protozero::exception for damaged bytes.
Model read_model(std::string_view bytes);
Graph read_graph(const wire::Message& graph);

// These write what a piece of a model needs: no functions, references, sparse tensors or inner values.
std::string encode(const Model& model);
std::string encode(const Graph& graph);
std::string encode(const Attribute& attribute);
std::string encode(const Port& port);

}  // namespace tools::proto
