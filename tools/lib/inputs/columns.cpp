// Works out which columns of the inputs each value holds, going through the nodes in order, and notes what
// the operators of ai.onnx.ml that read those values know about them.
#include "inputs/columns.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>

namespace tools {
namespace {

// Wider tables get no help, which bounds the work for each node.
constexpr int64_t kWidest = 1 << 14;

struct Place {
  size_t input;
  int64_t column;
};
using Places = std::vector<Place>;

bool is_one_of(const Node& node, std::initializer_list<std::string_view> ops) {
  return std::ranges::find(ops, node.op) != ops.end();
}

const Node::List& list_of(const Node& node, std::initializer_list<const char*> names) {
  static const Node::List kEmpty;
  for (const char* name : names) {
    if (const auto found = node.lists.find(name); found != node.lists.end()) return found->second;
  }
  return kEmpty;
}

int64_t length_of(const Node& node, const char* name) { return std::ssize(list_of(node, {name}).numbers); }

// The number of features that the node takes, or 0 if it does not tell.
int64_t width_for(const Node& node) {
  const auto per = [](int64_t count, double parts) {
    return parts >= 1 ? static_cast<int64_t>(static_cast<double>(count) / parts) : 0;
  };
  const auto each = [](int64_t count) { return count > 1 ? count : 0; };
  if (node.op == "Scaler") return each(length_of(node, "offset"));
  if (node.op == "Imputer") return each(length_of(node, "imputed_value_floats"));
  if (node.op == "LinearClassifier")
    return per(length_of(node, "coefficients"), static_cast<double>(length_of(node, "intercepts")));
  if (node.op == "LinearRegressor")
    return per(length_of(node, "coefficients"), static_cast<double>(node.integer("targets", 1)));
  if (node.op.starts_with("SVM")) {
    const std::vector<double>& counts = list_of(node, {"vectors_per_class"}).numbers;
    return per(
        length_of(node, "support_vectors"),
        std::accumulate(counts.begin(), counts.end(), static_cast<double>(node.integer("n_supports", 0))));
  }
  const std::vector<double>& features = list_of(node, {"nodes_featureids"}).numbers;
  return features.empty() ? 0
                          : per(1 + std::lround(std::min<double>(std::ranges::max(features), kWidest)), 1);
}

class Follower {
 public:
  explicit Follower(const Model& model) : model_(model), tables_(model.inputs.size()) {
    for (size_t input = 0; input < model.inputs.size(); ++input) {
      const Port& port = model.inputs[input];
      const bool is_list = port.key_type != WHITTLE_UNDEFINED || (port.dims && port.dims->size() < 2);
      const int64_t width = is_list ? 1 : port.dims ? port.dims->back().size : kUnknownSize;
      if (width == kUnknownSize) {
        open_[port.name] = input;
      } else if (width <= kWidest) {
        places_[port.name] = columns_of(input, width);
      }
    }
  }

  std::vector<Table> follow() {
    for (const Node& node : model_.nodes) {
      if (node.inputs.empty() || node.outputs.empty()) continue;
      settle_width(node);
      if (const Places* places = find(node.inputs[0])) note(node, *places);
      if (Places places = result_of(node); !places.empty()) places_[node.outputs[0]] = std::move(places);
    }
    return std::move(tables_);
  }

 private:
  static Places columns_of(size_t input, int64_t width) {
    Places places;
    for (int64_t column = 0; column < width; ++column) places.push_back({input, column});
    return places;
  }

  [[nodiscard]] const Places* find(const std::string& value) const {
    const auto found = places_.find(value);
    return found == places_.end() ? nullptr : &found->second;
  }

  Column& column_at(const Place& place) { return tables_[place.input].columns[place.column]; }

  // An input of open width gets the width that its first reader needs.
  void settle_width(const Node& node) {
    const auto found = open_.find(node.inputs[0]);
    if (found == open_.end()) return;
    const size_t input = found->second;
    if (is_one_of(node, {"Cast", "Identity", "Imputer", "Normalizer"})) open_[node.outputs[0]] = input;
    const int64_t width = width_for(node);
    if (width <= 0 || width > kWidest || tables_[input].width) return;
    tables_[input].width = width;
    places_[node.inputs[0]] = columns_of(input, width);
  }

  [[nodiscard]] std::vector<int64_t> operand(const Node& node, size_t slot) const {
    const auto found = model_.index_lists.find(slot < node.inputs.size() ? node.inputs[slot] : "");
    return found == model_.index_lists.end() ? std::vector<int64_t>() : found->second;
  }

  [[nodiscard]] Places joined(const Node& node) const {
    Places all;
    for (const std::string& input : node.inputs) {
      const Places* part = find(input);
      if (part == nullptr || std::ssize(all) > kWidest) return {};
      all.insert(all.end(), part->begin(), part->end());
    }
    return all;
  }

  [[nodiscard]] Places result_of(const Node& node) const {
    const bool along_rows = std::abs(node.integer("axis", 0)) == 1;
    if (node.op == "FeatureVectorizer" || (node.op == "Concat" && along_rows)) return joined(node);
    // An imputer of strings is a Where with the input as its last operand.
    const Places* first = find(node.op == "Where" ? node.inputs.back() : node.inputs[0]);
    if (first == nullptr) return {};
    if (is_one_of(node, {"Cast", "Flatten", "Identity", "Imputer", "Reshape", "Squeeze", "StringNormalizer",
                         "Tokenizer", "Unsqueeze", "Where"})) {
      return *first;
    }
    const int64_t width = std::ssize(*first);
    const auto from_start = [&](int64_t index) { return index < 0 ? index + width : index; };
    Places chosen;
    if (node.op == "ArrayFeatureExtractor" || (node.op == "Gather" && along_rows)) {
      for (const int64_t index : operand(node, 1)) {
        if (from_start(index) < 0 || index >= width) return {};
        chosen.push_back((*first)[static_cast<size_t>(from_start(index))]);
      }
    } else if (node.op == "Slice" && operand(node, 1).size() == 1 && operand(node, 2).size() == 1 &&
               operand(node, 3).size() == 1 && operand(node, 3)[0] != 0) {
      const int64_t begin = std::clamp<int64_t>(from_start(operand(node, 1)[0]), 0, width);
      chosen.assign(first->begin() + begin,
                    first->begin() + std::clamp(from_start(operand(node, 2)[0]), begin, width));
    }
    return chosen;
  }

  void widen(const Place& place, double value) {
    // Converters write huge thresholds for splits that only missing values pass.
    if (!(std::abs(value) < 1e30)) return;
    std::optional<Range>& range = column_at(place).range;
    range = range ? Range{std::min(range->low, value), std::max(range->high, value)} : Range{value, value};
  }

  void note_ranges(const Node& node, const Places& places) {
    const std::vector<double>& features = list_of(node, {"nodes_featureids"}).numbers;
    const std::vector<double>& thresholds = list_of(node, {"nodes_values"}).numbers;
    const std::vector<std::string>& modes = list_of(node, {"nodes_modes"}).words;
    for (size_t i = 0; i < std::min({features.size(), thresholds.size(), modes.size()}); ++i) {
      if (modes[i] != "LEAF" && features[i] >= 0 && features[i] < static_cast<double>(places.size()))
        widen(places[static_cast<size_t>(features[i])], thresholds[i]);
    }
    const std::vector<double>& vectors = list_of(node, {"support_vectors"}).numbers;
    for (size_t i = 0; i < vectors.size(); ++i) widen(places[i % places.size()], vectors[i]);
    const std::vector<double>& means = list_of(node, {"offset"}).numbers;
    const std::vector<double>& scales = list_of(node, {"scale"}).numbers;
    for (size_t i = 0; !means.empty() && !scales.empty() && i < places.size(); ++i) {
      const double deviation = 1 / scales[i % scales.size()];
      for (const double side : {-1, 1}) widen(places[i], means[i % means.size()] + (side * deviation));
    }
  }

  void note(const Node& node, const Places& places) {
    if (places.empty()) return;
    note_ranges(node, places);
    tokenized_ |= node.op == "Tokenizer";
    const Node::List& known =
        list_of(node, {"cats_strings", "cats_int64s", "keys_strings", "keys_int64s", "keys_floats",
                       "string_vocabulary", "int64_vocabulary", "pool_strings"});
    const size_t count = known.words.size() + known.numbers.size();
    // Each column gets a copy, so a vast vocabulary for many columns is left out.
    if (count == 0 || count * places.size() > size_t{1} << 22) return;
    for (const Place& place : places) {
      // The longest list wins, since a list of one is often a test for a missing value.
      Column& column = column_at(place);
      if (count <= std::max<size_t>(column.words.size() + column.numbers.size(), node.op == "LabelEncoder"))
        continue;
      column.words = known.words;
      column.numbers = known.numbers;
      column.is_text = node.op == "TfIdfVectorizer" && tokenized_;
    }
  }

  const Model& model_;
  std::vector<Table> tables_;
  std::unordered_map<std::string, Places> places_;
  std::unordered_map<std::string, size_t> open_;  // the values that are an input of open width
  bool tokenized_ = false;
};

}  // namespace

std::vector<Table> find_tables(const Model& model) { return Follower(model).follow(); }

}  // namespace tools
