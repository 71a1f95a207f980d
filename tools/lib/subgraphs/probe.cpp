#include "subgraphs/probe.hpp"

#include <algorithm>
#include <set>
#include <span>

#include "model/type_proto.hpp"
#include "runner/jobs.hpp"
#include "runner/value_file.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "values/element_type.hpp"

namespace tools::subgraphs {
namespace {

constexpr size_t kNodesAtOnce = 24;
constexpr size_t kWeightBytesAtOnce = size_t{64} << 20;
// In a model above this size, matrix products and lookups with large weights are not run: their results are
// made up.
constexpr size_t kLargeModelBytes = size_t{1} << 30;
constexpr size_t kLargeWeightBytes = size_t{1} << 20;
constexpr size_t kSampled = 1 << 14;
constexpr size_t kFewElements = 8;
constexpr size_t kMostKnownIntegers = 1 << 16;

using Live = std::unordered_map<Id, Value>;

bool is_worth_knowing(const Tensor& tensor) {
  const bool may_be_structure = tensor.type == WHITTLE_INT64 || tensor.type == WHITTLE_INT32 ||
                                tensor.type == WHITTLE_BOOL || tensor.type == WHITTLE_STRING;
  return element_count(tensor.shape) <= (may_be_structure ? kMostKnownIntegers : kFewElements);
}

// The first along the axis.
Value first_slice(const Value& value, int64_t axis) {
  const Tensor& whole = value.tensors.at(0);
  Tensor slice{whole.type, whole.shape};
  if (axis < 0) axis += std::ssize(whole.shape);
  if (axis < 0 || axis >= std::ssize(whole.shape)) fail("a Scan has no such axis");
  slice.shape.erase(slice.shape.begin() + axis);
  slice.bytes = whole.bytes.substr(0, element_count(slice.shape) * element_type(whole.type).size());
  return tensor_value("", slice);
}

class Prober {
 public:
  Prober(const FullModel& model, std::set<Id> given, const Package& full, bool keep_weights)
      : model_(model), from_user_(std::move(given)), full_(full), keep_weights_(keep_weights) {
    size_t bytes = 0;
    for (const auto& [id, stored] : model.constants) {
      bytes += weight_bytes(id);
      facts_[id] = {.value = tensor_value("", {stored.type(), stored.shape()}), .from_constants = true};
    }
    is_large_ = bytes > kLargeModelBytes;
  }

  Facts take() { return std::move(facts_); }

  void probe_graph(const Graph& graph, const Values& inputs, Live live) {
    if (inputs.size() < graph.inputs.size()) fail("a graph has more inputs than it is given");
    for (size_t i = 0; i < graph.inputs.size(); ++i) record(graph.inputs[i].id, inputs[i], false, live);
    std::unordered_map<Id, size_t> last_use;
    for (size_t node = 0; node < graph.nodes.size(); ++node) {
      for (const Id value : graph.nodes[node].needs()) last_use[value] = node;
    }
    for (size_t done = 0; done < graph.nodes.size();) {
      const std::span<const Operation> rest = std::span(graph.nodes).subspan(done);
      const std::span<const Operation> segment = rest.first(segment_length(rest));
      if (is_made_up(rest[0])) {
        make_up(rest[0], live);
      } else {
        run(segment, live);
      }
      for (const Operation& node : segment) probe_bodies(node, live);
      done += segment.size();
      std::erase_if(live, [&](const auto& entry) { return last_use[entry.first] < done; });
    }
  }

 private:
  [[nodiscard]] size_t weight_bytes(Id value) const {
    const auto found = model_.constants.find(value);
    return found == model_.constants.end() ? 0 : byte_count(found->second.type(), found->second.shape());
  }

  [[nodiscard]] bool is_made_up(const Operation& node) const {
    if (!is_large_ || node.inputs.size() < 2 || node.outputs.size() != 1) return false;
    const bool is_lookup = node.op == "Gather" && node.integer("axis", 0) == 0;
    const bool is_product = node.op == "MatMul" || (node.op == "Gemm" && node.integer("transA", 0) == 0);
    const Id weights = node.inputs[is_lookup ? 0 : 1];
    return (is_lookup || is_product) && weight_bytes(weights) > kLargeWeightBytes &&
           model_.constants.at(weights).shape().size() == 2;
  }

  void make_up(const Operation& node, Live& live) {
    const bool is_lookup = node.op == "Gather";
    const Stored& weights = model_.constants.at(node.inputs[is_lookup ? 0 : 1]);
    const Fact& other = facts_.at(node.inputs[is_lookup ? 1 : 0]);
    Shape shape = other.shape();
    if (!is_lookup && !shape.empty()) shape.pop_back();
    shape.push_back(weights.shape()[node.integer("transB", 0) == 0 ? 1 : 0]);
    const Range range = is_lookup ? range_of(weights.sample(kSampled), kSampled) : Range{-2, 2, 0, 0.5};
    record(node.outputs[0], tensor_value("", seeded_tensor(weights.type(), shape, range, node.op)), false,
           live);
  }

  [[nodiscard]] size_t segment_length(std::span<const Operation> nodes) const {
    size_t length = 0;
    for (size_t bytes = 0; length < std::min(nodes.size(), kNodesAtOnce) && bytes < kWeightBytesAtOnce;
         ++length) {
      if (is_made_up(nodes[length])) break;
      for (const Id value : nodes[length].needs()) bytes += weight_bytes(value);
    }
    return std::max<size_t>(length, 1);
  }

  void run(std::span<const Operation> nodes, Live& live) {
    Draft draft;
    draft.graph.nodes.assign(nodes.begin(), nodes.end());
    Values inputs;
    for (const Id id : outer_values(draft.graph)) {
      Value value = value_of(id, live);
      if (model_.constants.contains(id)) {
        draft.constants.emplace_back(id, std::move(value.tensors[0]));
        continue;
      }
      draft.graph.inputs.push_back({id, type_proto(value, facts_.at(id).shape())});
      inputs.push_back(named_input(std::move(value), inputs.size()));
    }
    for (const Operation& node : nodes) {
      for (const Id output : node.outputs) {
        if (output != kAbsent) draft.graph.outputs.push_back({output});
      }
    }
    Values results = std::move(run_draft(full_, model_proto(draft, model_), {std::move(inputs)})[0]);
    auto result = results.begin();
    for (const Operation& node : nodes) {
      const bool folds =
          !node.is_random() && !node.has_body() &&
          (node.op == "Shape" || node.op == "Size" ||
           std::ranges::all_of(node.needs(), [&](Id id) { return facts_.at(id).from_constants; }));
      for (const Id output : node.outputs) {
        if (output == kAbsent) continue;
        if (sees_users_values(node)) from_user_.insert(output);
        record(output, std::move(*result++), folds, live);
      }
    }
  }

  [[nodiscard]] bool sees_users_values(const Operation& node) const {
    return node.op != "Shape" && node.op != "Size" &&
           std::ranges::any_of(node.needs(), [&](Id id) { return from_user_.contains(id); });
  }

  [[nodiscard]] Value value_of(Id id, const Live& live) const {
    if (model_.constants.contains(id)) return tensor_value("", model_.constants.at(id).read());
    if (!live.contains(id)) fail("a node needs a value that nothing makes");
    return live.at(id);
  }

  void record(Id id, Value value, bool from_constants, Live& live) {
    Fact fact{{"", value.kind, value.type}};
    fact.from_constants = from_constants && value.kind == ValueKind::kTensor;
    fact.known = std::ranges::all_of(value.tensors, is_worth_knowing) || (keep_weights_ && from_constants);
    if (!value.tensors.empty()) fact.range = range_of(value.tensors[0], fact.known ? SIZE_MAX : kSampled);
    fact.from_user = from_user_.contains(id);
    if (fact.from_user) fact.range = {0, 1, 0.5, 0.15};
    for (const Tensor& tensor : value.tensors)
      fact.value.tensors.push_back(fact.known ? tensor : Tensor{tensor.type, tensor.shape});
    facts_[id] = std::move(fact);
    live[id] = std::move(value);
  }

  // What a body gets in its first round.
  [[nodiscard]] Values body_inputs(const Operation& node, const Live& live) const {
    Values values;
    if (node.op == "Loop")
      values = {tensor_value("", {WHITTLE_INT64, {}, std::string(8, '\0')}),
                tensor_value("", {WHITTLE_BOOL, {}, "\1"})};
    const auto axes = std::ranges::find(node.attributes, "scan_input_axes", &Attribute::name);
    const size_t first_scanned = node.inputs.size() - node.integer("num_scan_inputs", 0);
    for (size_t i = values.size(); i < node.inputs.size(); ++i) {
      Value value = value_of(node.inputs[i], live);
      if (node.op == "SequenceMap" && !value.tensors.empty()) value = tensor_value("", value.tensors[0]);
      if (i >= first_scanned)
        value = first_slice(value, axes == node.attributes.end() ? 0 : axes->integers.at(i - first_scanned));
      values.push_back(std::move(value));
    }
    return values;
  }

  void probe_bodies(const Operation& node, const Live& live) {
    for (const Attribute& attribute : node.attributes) {
      if (!attribute.body) continue;
      for (const Graph::Port& port : attribute.body->inputs) {
        if (sees_users_values(node)) from_user_.insert(port.id);
      }
      try {
        probe_graph(*attribute.body, body_inputs(node, live), live);
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a branch need not work on values that do not
                                // choose it
      }
    }
  }

  const FullModel& model_;
  std::set<Id> from_user_;
  const Package& full_;
  bool keep_weights_;
  bool is_large_ = false;
  Facts facts_;
};

}  // namespace

std::vector<Values> run_draft(const Package& package, const std::string& model,
                              const std::vector<Values>& inputs) {
  const TemporaryFolder scratch;
  Job job{scratch.path() / "model.onnx"};
  write_file(job.model, model);
  for (const Values& values : inputs)
    save_values(job.inputs.emplace_back(scratch.path() / fmt::format("in{}", job.inputs.size())), values);
  const Outcome outcome = run_jobs(package, {job}, {.timeout = kHangsAfter}, scratch.path())[0];
  if (const std::optional<Failure> failure = outcome.failure(job)) throw Error(failure->message);
  std::vector<Values> outputs;
  for (const Run& run : outcome.runs) outputs.push_back(load_values(run.outputs));
  return outputs;
}

Facts probe(const FullModel& model, const Values& inputs, const std::set<Id>& given, const Package& full,
            bool keep_weights) {
  Prober prober(model, given, full, keep_weights);
  prober.probe_graph(model.graph, inputs, {});
  return prober.take();
}

}  // namespace tools::subgraphs
