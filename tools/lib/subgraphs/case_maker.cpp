#include "subgraphs/case_maker.hpp"

#include <algorithm>

#include "model/type_proto.hpp"
#include "subgraphs/attributes.hpp"
#include "subgraphs/places.hpp"
#include "subgraphs/roles.hpp"
#include "subgraphs/tolerance.hpp"
#include "support/error.hpp"
#include "support/text.hpp"
#include "values/element_type.hpp"

namespace tools::subgraphs {
namespace {

constexpr size_t kWantedBytes = size_t{128} << 10;
constexpr size_t kMostBytes = size_t{4} << 20;
constexpr size_t kTiledAboveBytes = size_t{16} << 10;
constexpr size_t kMostTiledBytes = size_t{16} << 20;
// A prime, so that the rows of a tiled matrix differ.
constexpr int64_t kTileLength = 1021;
constexpr size_t kSampled = 1 << 18;
constexpr size_t kLongestShape = 8;
// Sizes up to these are not halved. The limit for weights keeps matrix products wider than a register tile.
constexpr int64_t kSmallSize = 8;
constexpr int64_t kSmallWeightSize = 64;

// New sizes for old ones.
using Resizing = std::map<int64_t, int64_t>;

int64_t resized(int64_t size, const Resizing& resizing) {
  return resizing.contains(size) ? resizing.at(size) : size;
}

Shape resized(Shape shape, const Resizing& resizing) {
  for (int64_t& size : shape) size = resized(size, resizing);
  return shape;
}

Tensor cropped(const Tensor& tensor, const Shape& shape) {
  if (shape == tensor.shape) return tensor;
  Tensor part{tensor.type, shape};
  const size_t size = element_type(tensor.type).size();
  for (size_t index = 0; index < element_count(shape); ++index) {
    size_t source = 0;
    for (size_t axis = shape.size(), rest = index, stride = 1; axis-- > 0; stride *= tensor.shape[axis]) {
      source += rest % shape[axis] * stride;
      rest /= shape[axis];
    }
    if (tensor.type == WHITTLE_STRING) part.strings.push_back(tensor.strings[source]);
    part.bytes += tensor.bytes.substr(source * size, size);
  }
  return part;
}

Tensor integers(const Shape& numbers) {
  Tensor tensor{WHITTLE_INT64, {std::ssize(numbers)}};
  for (const int64_t number : numbers) append_number(tensor, static_cast<double>(number));
  return tensor;
}

class CaseMaker {
 public:
  CaseMaker(const Piece& piece, const Package& full, bool keep_weights)
      : piece_(piece), subject_(piece.view->subject()), full_(full), keep_weights_(keep_weights) {
    std::vector<const Operation*> nodes;
    nodes.reserve(piece.nodes.size());
    for (const size_t node : piece.nodes) nodes.push_back(&piece.view->node(node));
    roles_ = find_roles(nodes, subject_.facts);
  }

  MadeCase make() {
    const Resizing resizing = shrink();
    if (bytes(resizing, subject_.facts) > kMostBytes) fail("it cannot be shrunk to {} MB", kMostBytes >> 20);
    Draft draft = build(resizing);
    MadeCase made{"", {inputs(resizing, subject_.facts)}, {}};
    made.outputs = run(draft, made.inputs);
    if (piece_.identity.dynamic && bytes(resizing, subject_.larger) <= 4 * kWantedBytes)
      add_larger_data_set(draft, resizing, made);
    for (size_t i = 0; i < piece_.outputs.size(); ++i) {
      const Value& output = made.outputs[0][i];
      Shape shape = output.tensors.empty() ? Shape() : output.tensors[0].shape;
      if (piece_.identity.dynamic || !subject_.larger.empty()) std::ranges::fill(shape, -1);
      draft.graph.outputs[i].type = type_proto(output, shape);
    }
    made.model = model_proto(draft, subject_.model);
    made.tolerance = tolerance_for(piece_, made.outputs.back());
    return made;
  }

 private:
  [[nodiscard]] std::vector<Values> run(const Draft& draft, const std::vector<Values>& sets) const {
    return run_draft(full_, model_proto(draft, subject_.model), sets);
  }

  void add_larger_data_set(const Draft& draft, const Resizing& resizing, MadeCase& made) {
    try {
      const Values larger = inputs(resizing, subject_.larger);
      made.outputs.push_back(run(draft, {larger})[0]);
      made.inputs.push_back(larger);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): shrinking may have tied the piece to one size
    }
  }

  [[nodiscard]] bool is_tiled(whittle_type type, const Shape& shape) const {
    const size_t size = byte_count(type, shape);
    const auto opset = subject_.model.opsets.find("");
    return !keep_weights_ &&
           (type == WHITTLE_FLOAT32 || type == WHITTLE_FLOAT16 || type == WHITTLE_FLOAT64) &&
           size > kTiledAboveBytes && size <= kMostTiledBytes && opset != subject_.model.opsets.end() &&
           opset->second >= 6;
  }

  [[nodiscard]] size_t bytes(const Resizing& resizing, const Facts& facts) const {
    size_t total = 0;
    for (const std::vector<Id>* values : {&piece_.inputs, &piece_.outputs, &piece_.constants}) {
      for (const Id id : *values) {
        if (!facts.contains(id)) return SIZE_MAX;
        for (const Tensor& tensor : facts.at(id).value.tensors) {
          const Shape shape = resized(tensor.shape, resizing);
          const bool tiled = values == &piece_.constants && is_tiled(tensor.type, shape);
          total += byte_count(tensor.type, tiled ? Shape{kTileLength} : shape);
        }
      }
    }
    return total;
  }

  [[nodiscard]] std::set<int64_t> sizes_of(const std::vector<Id>& values) const {
    std::set<int64_t> sizes;
    for (const Id id : values) {
      for (const Tensor& tensor : subject_.facts.at(id).value.tensors)
        sizes.insert(tensor.shape.begin(), tensor.shape.end());
    }
    return sizes;
  }

  Resizing shrink() {
    const std::set<int64_t> of_weights = sizes_of(piece_.constants);
    std::set<int64_t> free = sizes_of(piece_.inputs);
    free.merge(sizes_of(piece_.outputs));
    std::erase_if(free, [&](int64_t size) { return of_weights.contains(size); });
    Resizing resizing;
    // A piece with a control-flow body is not shrunk, since the types in the body fix its sizes.
    if (std::ranges::any_of(piece_.nodes, [&](size_t node) { return piece_.view->node(node).has_body(); }))
      return resizing;
    halve(free, kSmallSize, kWantedBytes, resizing);
    for (auto size = free.rbegin(); size != free.rend(); ++size)
      halve({*size}, kSmallSize, kWantedBytes, resizing);
    for (auto size = of_weights.rbegin(); size != of_weights.rend(); ++size) {
      halve({*size}, kSmallWeightSize, keep_weights_ ? kMostBytes : kWantedBytes, resizing);
    }
    return resizing;
  }

  // Halves the sizes together, as often as it takes to reach `goal` and as the piece allows.
  void halve(const std::set<int64_t>& sizes, int64_t smallest, size_t goal, Resizing& resizing) {
    const auto weigh = [&](const Resizing& trial) { return bytes(trial, subject_.facts); };
    std::vector<Resizing> trials = {resizing};
    while (weigh(trials.back()) > goal) {
      Resizing next = trials.back();
      for (const int64_t size : sizes) {
        if (resized(size, next) > smallest) next[size] = (resized(size, next) + 1) / 2;
      }
      if (next == trials.back()) break;
      trials.push_back(next);
    }
    for (; trials.size() > 1 && weigh(trials.back()) < weigh(resizing); trials.pop_back()) {
      // A trial that is still far too large is accepted without a run. It is tested along with the next size
      // halved.
      if (weigh(trials.back()) > 16 * kMostBytes || works(trials.back())) {
        resizing = trials.back();
        return;
      }
    }
  }

  bool works(const Resizing& resizing) {
    try {
      const Values outputs = run(build(resizing), {inputs(resizing, subject_.facts)})[0];
      for (size_t i = 0; i < outputs.size(); ++i) {
        const Value& before = subject_.facts.at(piece_.outputs[i]).value;
        if (before.kind == ValueKind::kTensor && element_count(before.tensors[0].shape) > 0 &&
            element_count(outputs[i].tensors[0].shape) == 0)
          return false;
      }
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  [[nodiscard]] std::string seed(const std::string& use, size_t index) const {
    return fmt::format("{} {} {}", piece_.identity.hash, use, index);
  }

  // Indices stay inside their table, and sizes follow the resizing.
  [[nodiscard]] Tensor fitted(Tensor tensor, const Role& role, const Resizing& resizing) const {
    const bool may_be_sizes = tensor.type == WHITTLE_INT64 && element_count(tensor.shape) <= kLongestShape;
    if (resizing.empty() || !(role.indexes || may_be_sizes)) return tensor;
    int64_t rows = 0;
    if (role.indexes) {
      const Shape table = resized(subject_.facts.at(role.indexes->first).shape(), resizing);
      rows = table.at(role.indexes->second + (role.indexes->second < 0 ? std::ssize(table) : 0));
    }
    Tensor result{tensor.type, tensor.shape};
    const size_t size = element_type(tensor.type).size();
    for (size_t i = 0; i < number_count(tensor); ++i) {
      auto number = static_cast<int64_t>(number_at(tensor, i));
      number = rows > 0 ? number % rows : resized(number, resizing);
      result.bytes.append(reinterpret_cast<const char*>(&number), size);
    }
    return result;
  }

  // What stands in for a value that may not be copied.
  [[nodiscard]] Tensor made_up(whittle_type type, const Shape& shape, Range range, const Role& role,
                               const std::string& text, const Resizing& resizing, const Facts& facts) const {
    // One element more than there are keys, so that some are not found.
    if (role.keys != 0 && !keep_weights_) return counting_tensor(type, shape, role.keys + 1);
    if (role.places_for != nullptr && facts.contains(role.places_for->inputs[0])) {
      return made_up_places(*role.places_for, type, shape,
                            resized(facts.at(role.places_for->inputs[0]).shape(), resizing));
    }
    if (role.divisor && element_type(type).is_integer() && range.min <= 0 && range.max >= 0) {
      range.min = 1;
      range.max = std::max(range.max, 1.0);
    }
    return fitted(seeded_tensor(type, shape, range, text), role, resizing);
  }

  Values inputs(const Resizing& resizing, const Facts& facts) {
    Values values;
    for (const Id id : piece_.inputs) {
      const Fact& fact = facts.at(id);
      const Role& role = roles_[id];
      Value value = fact.value;
      for (Tensor& tensor : value.tensors) {
        const Shape shape = resized(tensor.shape, resizing);
        const bool as_seen =
            fact.known && (fact.from_user ? role.structure : carries_structure(tensor, role));
        const std::string text = seed(fmt::format("input {}", &tensor - value.tensors.data()), values.size());
        tensor = as_seen ? fitted(cropped(tensor, shape), role, resizing)
                         : made_up(tensor.type, shape, fact.range, role, text, resizing, facts);
      }
      values.push_back(named_input(std::move(value), values.size()));
    }
    return values;
  }

  Draft build(const Resizing& resizing) {
    Draft draft;
    next_id_ = subject_.model.id_count;
    for (const Id id : piece_.inputs)
      draft.graph.inputs.push_back(
          {id, type_proto(subject_.facts.at(id).value, resized(subject_.general_shape(id), resizing))});
    for (const Id id : piece_.outputs) draft.graph.outputs.push_back({id});
    for (const Id id : piece_.constants) add_constant(id, resizing, draft);
    for (const size_t node : piece_.nodes)
      adapt(draft.graph.nodes.emplace_back(piece_.view->node(node)), resizing);
    for (const size_t node : piece_.nodes) tie_bias_scale(piece_.view->node(node), draft);
    keep_optionals_inside(draft.graph);
    return draft;
  }

  // A case's ports are declared as the tensors or sequences that they hold, so an optional that has a value
  // is wrapped or unwrapped inside the case.
  void keep_optionals_inside(Graph& graph) {
    const auto has_value = [&](Id id) {
      return subject_.facts.at(id).value.kind != ValueKind::kEmptyOptional;
    };
    std::vector<Operation> nodes;
    for (Operation node : graph.nodes) {
      const bool unwraps =
          (node.op == "OptionalGetElement" || node.op == "OptionalHasElement") && !node.inputs.empty();
      if (unwraps && std::ranges::count(piece_.inputs, node.inputs[0]) != 0 && has_value(node.inputs[0])) {
        nodes.push_back({"Optional", {node.inputs[0]}, {next_id_}});
        node.inputs[0] = next_id_++;
      }
      nodes.push_back(node);
      if (node.op == "Optional" && std::ranges::count(piece_.outputs, node.outputs[0]) != 0 &&
          has_value(node.outputs[0])) {
        nodes.push_back({"OptionalGetElement", {node.outputs[0]}, {next_id_}});
        std::ranges::find(graph.outputs, node.outputs[0], &Graph::Port::id)->id = next_id_++;
      }
    }
    graph.nodes = std::move(nodes);
  }

  // In a quantized product, the bias's scale is that of the input times that of the weights.
  void tie_bias_scale(const Operation& node, Draft& draft) const {
    if ((node.op != "Conv" && node.op != "Gemm") || node.inputs.size() != 3 || keep_weights_) return;
    std::vector<Tensor*> scales;
    for (const Id input : node.inputs) {
      const std::optional<size_t> producer = piece_.view->producer(input);
      if (!producer || piece_.view->node(*producer).op != "DequantizeLinear") return;
      const auto scale = std::ranges::find(draft.constants, piece_.view->node(*producer).inputs[1],
                                           &std::pair<Id, Tensor>::first);
      if (scale == draft.constants.end() || number_count(scale->second) == 0) return;
      scales.push_back(&scale->second);
    }
    Tensor tied{scales[2]->type, scales[2]->shape};
    for (size_t i = 0; i < number_count(*scales[2]); ++i) {
      append_number(tied, static_cast<double>(number_at(*scales[0], 0) *
                                              number_at(*scales[1], i % number_count(*scales[1]))));
    }
    *scales[2] = tied;
  }

  void add_constant(Id id, const Resizing& resizing, Draft& draft) {
    const Fact& fact = subject_.facts.at(id);
    const auto stored = subject_.model.constants.find(id);
    const bool is_stored = stored != subject_.model.constants.end();
    const Shape shape = resized(fact.shape(), resizing);
    const Role& role = roles_[id];
    const bool is_whole = is_stored ? element_count(fact.shape()) <= kSampled || keep_weights_ : fact.known;
    const Tensor real = !is_stored ? fact.value.tensors[0]
                        : is_whole ? stored->second.read()
                                   : stored->second.sample(kSampled);
    if (is_whole && (keep_weights_ || carries_structure(real, role))) {
      draft.constants.emplace_back(id, fitted(cropped(real, shape), role, resizing));
      return;
    }
    const Range range = is_stored ? range_of(real, kSampled) : fact.range;
    const std::string text = seed("constant", draft.constants.size());
    if (is_tiled(real.type, shape)) {
      add_tiled(id, seeded_tensor(real.type, {kTileLength}, range, text), shape, draft);
    } else {
      draft.constants.emplace_back(id,
                                   made_up(real.type, shape, range, role, text, resizing, subject_.facts));
    }
  }

  void add_tiled(Id id, Tensor tile, const Shape& shape, Draft& draft) {
    const auto constant = [&](Tensor tensor) {
      return draft.constants.emplace_back(next_id_++, std::move(tensor)).first;
    };
    const auto count = static_cast<int64_t>(element_count(shape));
    const Id repeated = next_id_++;
    const Id flat = next_id_++;
    draft.graph.nodes.push_back(
        {"Tile", {constant(std::move(tile)), constant(integers({(count / kTileLength) + 1}))}, {repeated}});
    if (subject_.model.opsets.at("") >= 10) {
      draft.graph.nodes.push_back(
          {"Slice", {repeated, constant(integers({0})), constant(integers({count}))}, {flat}});
    } else {
      constexpr int32_t kIntegers = 7;
      draft.graph.nodes.push_back(
          {"Slice",
           {repeated},
           {flat},
           {{{.integers = {count}}, "ends", kIntegers}, {{.integers = {0}}, "starts", kIntegers}}});
    }
    draft.graph.nodes.push_back({"Reshape", {flat, constant(integers(shape))}, {id}});
  }

  void adapt(Operation& node, const Resizing& resizing) const {
    for (Attribute& attribute : node.attributes) {
      if (attribute.integer && (attribute.name == "group" || attribute.name == "hidden_size"))
        attribute.integer = resized(*attribute.integer, resizing);
      if (is_learned(node, attribute) && !keep_weights_) replace_values(attribute, seed(attribute.name, 0));
      drop_names_in_types(attribute);
      if (!attribute.body) continue;
      for (Operation& inner : attribute.body->nodes) adapt(inner, resizing);
    }
  }

  const Piece& piece_;
  const Subject& subject_;
  const Package& full_;
  bool keep_weights_;
  Roles roles_;
  Id next_id_ = 0;
};

}  // namespace

MadeCase make_case(const Piece& piece, const Package& full, bool keep_weights) {
  return CaseMaker(piece, full, keep_weights).make();
}

}  // namespace tools::subgraphs
