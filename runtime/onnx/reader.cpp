// Reads graphs, nodes and attributes. A graph is read in two sweeps, names first, since a node may use a
// value that a later node makes.
#include "onnx/reader.hpp"

#include "graph/features.hpp"
#include "onnx/scope.hpp"
#include "onnx/source.hpp"

namespace whittle {
namespace {

constexpr int kMostNesting = 64;
constexpr size_t kMostNodes = 4'000'000;

enum ModelField : uint8_t { kModelGraph = 7, kModelOpset = 8, kModelFunction = 25 };
enum GraphField : uint8_t {
  kGraphNode = 1,
  kInitializer = 5,
  kGraphInput = 11,
  kGraphOutput = 12,
  kSparseInitializer = 15
};
enum NodeField : uint8_t {
  kInput = 1,
  kOutput = 2,
  kNodeName = 3,
  kOpType = 4,
  kAttribute = 5,
  kNodeDomain = 7,
  kNodeOverload = 8
};
enum FunctionField : uint8_t {
  kFunctionName = 1,
  kFunctionInput = 4,
  kFunctionOutput = 5,
  kFunctionNode = 7,
  kFunctionOpset = 9,
  kFunctionDomain = 10,
  kFunctionDefault = 11,
  kFunctionOverload = 13,
};
enum AttributeField : uint8_t {
  kAttributeName = 1,
  kFloat = 2,
  kInt = 3,
  kString = 4,
  kTensor = 5,
  kGraph = 6,
  kFloats = 7,
  kInts = 8,
  kStrings = 9,
  kTypeProto = 14,
  kAttributeType = 20,
  kReference = 21,
  kSparseTensor = 22,
};

struct Opset {
  const char* domain;
  int64_t version;
};

struct Function {
  const char* domain;
  const char* name;
  const char* overload;
  Bytes message;
  // In its bucket.
  const Function* next;
};

// The model's own text or one call of a function: what opsets and attribute references mean there.
struct Frame {
  List<Opset> opsets;
  Bytes function;
  Bytes call;
  const Frame* caller = nullptr;
};

Domain domain_named(const char* name) {
  if (*name == '\0' || same(name, "ai.onnx")) return Domain::onnx;
  if (same(name, "ai.onnx.ml")) return Domain::ml;
  if (same(name, "ai.onnx.preview")) return Domain::preview;
  return same(name, "ai.onnx.preview.training") ? Domain::training : Domain::other;
}

class Reader {
 public:
  explicit Reader(Source& source) : source_(source), region_(source.model.region) {}

  Status read_model() {
    Frame frame;
    read_opsets(source_.bytes, kModelOpset, frame);
    if (!source_.find(source_.bytes, kModelFunction).empty()) read_functions();
    const Bytes graph = source_.find(source_.bytes, kModelGraph);
    source_.damaged |= graph.empty();
    if (source_.damaged) return {};
    // Files from before opsets existed import none.
    if (frame.opsets.empty()) frame.opsets.push(region_, {"", 1});
    Scope scope(source_.model.graph, nullptr);
    return read_graph(graph, scope, frame);
  }

 private:
  const char* text(Bytes message, uint32_t number) { return source_.text(source_.find(message, number)); }

  // Functions are hashed by name and overload, since an exporter may write one for each layer.
  const Function*& bucket_of(Bytes message, uint32_t name, uint32_t overload) {
    return functions_[(hash_of(source_.find(message, name)) + hash_of(source_.find(message, overload))) %
                      functions_.size()];
  }

  void read_functions() {
    size_t count = 0;
    for (Fields field = source_.fields(source_.bytes); field.next();) ++count;
    functions_ = region_.array<const Function*>(count);
    for (Fields field = source_.fields(source_.bytes); field.next();) {
      if (field.number != kModelFunction) continue;
      const Function*& first = bucket_of(field.bytes, kFunctionName, kFunctionOverload);
      first = region_.make<Function>(text(field.bytes, kFunctionDomain), text(field.bytes, kFunctionName),
                                     text(field.bytes, kFunctionOverload), field.bytes, first);
    }
  }

  void read_opsets(Bytes message, uint32_t number, Frame& frame) {
    for (Fields import = source_.fields(message); import.next();) {
      if (import.number != number) continue;
      Opset& opset = frame.opsets.push(region_, {text(import.bytes, 1), 0});
      for (Fields field = source_.fields(import.bytes); field.next();) {
        if (field.number == 2) opset.version = static_cast<int64_t>(field.value);
      }
    }
  }

  Status define(Scope& scope, Bytes name, Value*& value) {
    REQUIRE(scope.find(name) == nullptr, "value '%s' is defined twice", source_.text(name));
    value = scope.graph().add_value();
    value->name = source_.text(name);
    scope.bind(name, value);
    return {};
  }

  Status use(Scope& scope, Bytes name, Value*& value) {
    value = scope.resolve(name);
    REQUIRE(value != nullptr, "value '%s' is used but never defined", source_.text(name));
    if (value == &skipped_) value = nullptr;
    return {};
  }

  Port read_port(Bytes message) {
    Port port;
    port.name = text(message, 1);
    read_type(source_, source_.find(message, 2), port);
    return port;
  }

  Status read_graph(Bytes message, Scope& scope, const Frame& frame) {
    Graph& graph = scope.graph();
    for (Fields field = source_.fields(message); field.next();) {
      if (field.number != kInitializer && field.number != kSparseInitializer) continue;
      TensorFromFile read;
      read.may_wait = field.number == kInitializer;
      TRY((field.number == kInitializer ? read_tensor : read_sparse_tensor)(source_, field.bytes, read));
      Value* value = nullptr;
      TRY(define(scope, read.name, value));
      value->type.element = read.type;
      value->stored = read.stored;
      if (read.tensor.present()) graph.set_constant(*value, read.tensor);
    }
    for (Fields field = source_.fields(message); field.next();) {
      if (field.number != kGraphInput) continue;
      Port port = read_port(field.bytes);
      const Bytes name = source_.find(field.bytes, 1);
      if (const Value* known = scope.find(name); known != nullptr && known->type.known()) {
        if (&graph == &source_.model.graph) source_.model.constant_inputs.push(region_, port.name);
        continue;
      }
      TRY(define(scope, name, port.value));
      graph.inputs.push(region_, port);
    }
    TRY(read_nodes(message, kGraphNode, scope, frame));
    for (Fields field = source_.fields(message); field.next();) {
      if (field.number != kGraphOutput) continue;
      Port& port = graph.outputs.push(region_, read_port(field.bytes));
      TRY(use(scope, source_.find(field.bytes, 1), port.value));
      REQUIRE(port.value != nullptr, "output '%s' has no value", port.name);
    }
    return {};
  }

  Status read_nodes(Bytes message, uint32_t number, Scope& scope, const Frame& frame) {
    REQUIRE(++nesting_ <= kMostNesting, "graphs and functions may nest at most %d deep", kMostNesting);
    for (Fields node = source_.fields(message); node.next();) {
      if (node.number != number) continue;
      for (Fields field = source_.fields(node.bytes); field.next();) {
        Value* output = nullptr;
        if (field.number == kOutput && !field.bytes.empty()) TRY(define(scope, field.bytes, output));
      }
    }
    for (Fields field = source_.fields(message); field.next();) {
      if (field.number != number) continue;
      REQUIRE(++node_count_ <= kMostNodes, "a model may have at most %zu nodes", kMostNodes);
      Node& node = *region_.make<Node>();
      TRY(node.blame(read_node(field.bytes, scope, frame, node)));
    }
    --nesting_;
    return {};
  }

  Status read_node(Bytes message, Scope& scope, const Frame& frame, Node& node) {
    node.op = text(message, kOpType);
    node.name = text(message, kNodeName);
    node.domain_name = text(message, kNodeDomain);
    node.domain = domain_named(node.domain_name);
    if (node.domain == Domain::onnx) node.domain_name = "";
    for (Fields field = source_.fields(message); field.next();) {
      if (field.number == kOutput) {
        Value* output = node.outputs.push(region_, field.bytes.empty() ? nullptr : scope.find(field.bytes));
        if (output != nullptr) output->producer = &node;
      } else if (field.number == kInput) {
        Value*& input = node.inputs.push(region_, nullptr);
        if (!field.bytes.empty()) TRY(use(scope, field.bytes, input));
      }
    }

    for (const Function* function = functions_.empty() ? nullptr : bucket_of(message, kOpType, kNodeOverload);
         function != nullptr; function = function->next) {
      if (!same(function->name, node.op) || !same(function->domain, node.domain_name) ||
          !spells(source_.find(message, kNodeOverload), function->overload)) {
        continue;
      }
      if (WHITTLE_FEATURE(source_.model, "functions", node.label())) {
        Frame callee{{}, function->message, message, &frame};
        return inline_call(node, scope.graph(), callee);
      }
      node.refused = true;
    }

    node.opset = 0;
    for (const Opset& opset : frame.opsets) {
      if (domain_named(opset.domain) == node.domain)
        node.opset = static_cast<int>(clamp(opset.version, 0, 9999));
    }
    for (Fields field = source_.fields(message); field.next();) {
      if (field.number == kAttribute) TRY(read_attribute(field.bytes, scope, frame, node));
    }
    scope.graph().nodes.push(region_, &node);
    return {};
  }

  // The body's nodes join the caller's graph, and `call` is left out of it.
  Status inline_call(const Node& call, Graph& graph, Frame& callee) {
    read_opsets(callee.function, kFunctionOpset, callee);
    Scope scope(graph, nullptr);
    size_t inputs = 0;
    for (Fields field = source_.fields(callee.function); field.next();) {
      if (field.number != kFunctionInput) continue;
      Value* argument = call.input(inputs++);
      scope.bind(field.bytes, argument != nullptr ? argument : &skipped_);
    }
    TRY(read_nodes(callee.function, kFunctionNode, scope, callee));
    size_t outputs = 0;
    for (Fields field = source_.fields(callee.function); field.next();) {
      Value* output = field.number == kFunctionOutput ? call.output(outputs++) : nullptr;
      if (output == nullptr) continue;
      Value* result = nullptr;
      TRY(use(scope, field.bytes, result));
      REQUIRE(result != nullptr && current(result) != output, "output '%s' has no value", output->name);
      output->replacement = result;
    }
    REQUIRE(call.inputs.size() <= inputs && call.outputs.size() <= outputs,
            "it has more operands than its function");
    return {};
  }

  Bytes attribute_named(Bytes message, uint32_t number, const char* name) {
    for (Fields field = source_.fields(message); field.next();) {
      if (field.number == number && spells(source_.find(field.bytes, kAttributeName), name))
        return field.bytes;
    }
    return {};
  }

  // Follows references to the attributes of calls. Empty if the one referred to is not set.
  Bytes dereference(Bytes message, const Frame*& frame) {
    if (frame->caller == nullptr || source_.find(message, kReference).empty()) return message;
    const char* name = text(message, kReference);
    const Frame* given_in = frame->caller;
    const Bytes given = dereference(attribute_named(frame->call, kAttribute, name), given_in);
    if (given.empty()) return attribute_named(frame->function, kFunctionDefault, name);
    frame = given_in;
    return given;
  }

  Status read_attribute(Bytes message, Scope& scope, const Frame& written_in, Node& node) {
    using Kind = Attribute::Kind;
    Attribute attribute;
    attribute.name = text(message, kAttributeName);
    const Frame* frame = &written_in;
    if (CC_KEPT(features, "functions")) message = dereference(message, frame);
    // consumed_inputs was a hint about memory in the first opsets.
    if (message.empty() || same(attribute.name, "consumed_inputs")) return {};

    List<int64_t> ints;
    List<uint32_t> floats;
    List<String> strings;
    uint64_t declared = 0;
    const auto hold = [&](Kind kind, void* data, size_t count) {
      attribute.kind = kind;
      attribute.data = data;
      attribute.count = count;
    };
    for (Fields field = source_.fields(message); field.next();) {
      const uint32_t number = field.number;
      if (number == kAttributeType) {
        declared = field.value;
      } else if (number == kInt || number == kInts) {
        field.numbers(Fields::kVarint,
                      [&](uint64_t item) { ints.push(region_, static_cast<int64_t>(item)); });
      } else if (number == kFloat || number == kFloats) {
        field.numbers(Fields::kFixed32,
                      [&](uint64_t item) { floats.push(region_, static_cast<uint32_t>(item)); });
      } else if (number == kString || number == kStrings) {
        strings.push(region_, {source_.text(field.bytes), field.bytes.size()});
      } else if (number == kTensor || number == kSparseTensor) {
        TensorFromFile read;
        TRY((number == kTensor ? read_tensor : read_sparse_tensor)(source_, field.bytes, read));
        node.refused |= !read.tensor.present();
        hold(Kind::tensor, source_.model.keep(read.tensor), 1);
      } else if (number == kTypeProto) {
        Port port;
        read_type(source_, field.bytes, port);
        attribute.kind = Kind::type;
        attribute.type = port.type;
      } else if (number == kGraph) {
        auto* graph = region_.make<Graph>();
        hold(Kind::graph, graph, 1);
        TRY(read_subgraph(field.bytes, scope, *frame, node, *graph));
      }
    }

    // AttributeType's FLOAT, INT and STRING are 1 to 3, and their lists 6 to 8. A proto3 writer leaves out a
    // zero or an empty string.
    if (declared == 1 && floats.empty()) floats.push(region_, 0);
    if (declared == 2 && ints.empty()) ints.push(region_, 0);
    if (declared == 3 && strings.empty()) strings.push(region_, {"", 0});
    if (declared == 6 || !floats.empty()) hold(Kind::floats, floats.begin(), floats.size());
    if (declared == 7 || !ints.empty()) hold(Kind::ints, ints.begin(), ints.size());
    if (declared == 8 || !strings.empty()) hold(Kind::strings, strings.begin(), strings.size());
    node.attributes.push(region_, attribute);
    return {};
  }

  Status read_subgraph(Bytes message, Scope& outer, const Frame& frame, Node& node, Graph& graph) {
    graph.model = &source_.model;
    Scope scope(graph, &outer);
    TRY(read_graph(message, scope, frame));
    graph.first_capture = node.inputs.size();
    for (Value* captured : scope.captured())
      node.inputs.push(region_, captured == &skipped_ ? nullptr : captured);
    node.capture_count += graph.captures.size();
    node.impure = true;
    return {};
  }

  Source& source_;
  Region& region_;
  Span<const Function*> functions_;
  // What a function's parameter is bound to when the call skips it.
  Value skipped_;
  int nesting_ = 0;
  size_t node_count_ = 0;
};

// For a file that does not parse.
const char* what_it_is(Bytes bytes) {
  const auto has = [&](size_t offset, const char* text) {
    const size_t size = __builtin_strlen(text);
    return offset + size <= bytes.size() && spells({bytes.begin() + offset, size}, text);
  };
  if (bytes.empty()) return "empty";
  if (has(0, "version https:")) return "a Git LFS pointer; fetch the model with 'git lfs pull'";
  if (has(0, "<")) return "an HTML or XML page";
  if (has(4, "ORTM")) return "in onnxruntime's .ort format";
  if (has(0, "PK")) return "a zip archive, such as a PyTorch checkpoint";
  return has(0, "\x08") ? "cut short or damaged" : "some other kind of file";
}

}  // namespace

Status read_model(Bytes bytes, const File* file, const char* folder, Model& model) {
  Source source{model, bytes, file, folder};
  const Status status = Reader(source).read_model();
  if (!source.damaged) return status;
  status.discard();
  return invalid("not an ONNX model: it is %s", what_it_is(bytes));
}

}  // namespace whittle
