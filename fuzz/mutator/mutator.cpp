// libFuzzer's hooks for ONNX files. Edits keep a model well formed, so that wrong attributes, ranks, indices
// and types get past the reader and reach the operators.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>

#include "mutator/message.hpp"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace fuzz {
namespace {

using protozero::pbf_wire_type;

enum TensorField : uint8_t { kDims = 1, kDataType = 2, kRawData = 9 };
enum NodeField : uint8_t { kInput = 1, kOutput = 2, kOpType = 4 };

constexpr std::array<int, 27> kTypeBits = {0,  32,  8,  8, 16, 16, 32, 64, 0, 8, 16, 64, 32, 64,
                                           64, 128, 16, 8, 8,  8,  8,  4,  4, 4, 8,  2,  2};
constexpr uint64_t kFloat32 = 1;
constexpr uint64_t kFloat64 = 11;
constexpr uint64_t kMostElements = 4096;

struct Place {
  Field* parent;
  Field* field;
};

void list_fields(Field& message, std::vector<Place>& places) {
  for (Field& field : message.fields) {
    places.push_back({&message, &field});
    list_fields(field, places);
  }
}

class Mutator {
 public:
  Mutator(Field& model, unsigned seed) : model_(model), random_(seed) {}

  void mutate() {
    switch (below(14)) {
      case 0: return change_number(Kind::kNone);
      case 1:
      case 2:
      case 3: return change_number(Kind::kAttribute);
      case 4: return change_number(below(2) == 0 ? Kind::kOpset : Kind::kDimension);
      case 5: return remove_or_repeat();
      case 6: return rewire();
      case 7: return retype_all();
      case 8: return replace_dimension();
      case 9: return change_text();
      case 10:
      case 11: return reshape_tensor();
      default: return change_element();
    }
  }

  // Adds a node, attribute or tensor of the other model to a like message, or takes its operator's name.
  void cross_with(Field& other) {
    const Place theirs = pick(other, [](const Place& place) {
      return place.parent->kind == Kind::kNode || place.parent->kind == Kind::kGraph;
    });
    if (theirs.field == nullptr) return;
    const Place ours =
        pick(model_, [&](const Place& place) { return place.field->kind == theirs.parent->kind; });
    if (ours.field == nullptr) return;
    Field* same = ours.field->find(theirs.field->number);
    (same != nullptr && below(2) == 0 ? *same : ours.field->fields.emplace_back()) = *theirs.field;
  }

 private:
  uint64_t below(uint64_t bound) { return random_() % bound; }

  template <class Filter>
  Place pick(Field& root, Filter filter) {
    std::vector<Place> places;
    list_fields(root, places);
    std::erase_if(places, [&](const Place& place) { return !filter(place); });
    return places.empty() ? Place{} : places[below(places.size())];
  }

  Field* pick_message(Kind kind) {
    return pick(model_, [&](const Place& place) { return place.field->kind == kind; }).field;
  }

  int64_t odd_integer() {
    constexpr std::array<int64_t, 10> kEdges = {INT64_MAX, INT64_MIN, INT32_MAX, INT32_MIN, 1LL << 32,
                                                1LL << 48, 1LL << 62, 65536,     255,       -(1LL << 40)};
    if (below(4) == 0) return kEdges[below(kEdges.size())];
    return below(4) == 0 ? static_cast<int64_t>(below(70)) : static_cast<int64_t>(below(9)) - 3;
  }

  float odd_real() {
    constexpr std::array kEdges = {0.0F,   -0.0F, 0.5F,  -1.0F,    1e-30F,    1e30F,
                                   -1e30F, 3e9F,  1e19F, INFINITY, -INFINITY, NAN};
    return below(2) == 0 ? kEdges[below(kEdges.size())] : static_cast<float>(odd_integer()) / 2;
  }

  // In a message of this kind, or in any.
  void change_number(Kind kind) {
    constexpr uint32_t kAttributeType = 20;
    Field* field = pick(model_, [&](const Place& place) {
                     return place.field->wire_type != pbf_wire_type::length_delimited &&
                            (kind == Kind::kNone ||
                             (place.parent->kind == kind && place.field->number != kAttributeType));
                   }).field;
    if (field == nullptr) return change_element();
    if (field->wire_type == pbf_wire_type::fixed32) {
      field->value = std::bit_cast<uint32_t>(odd_real());
    } else {
      field->value = kind == Kind::kOpset ? below(28) : odd_integer();
    }
  }

  void remove_or_repeat() {
    const auto [parent, field] =
        pick(model_, [](const Place& place) { return place.parent->kind != Kind::kModel; });
    if (field == nullptr) return;
    const auto position = parent->fields.begin() + (field - parent->fields.data());
    below(2) == 0 ? parent->fields.erase(position) : parent->fields.insert(position, Field(*field));
  }

  void rewire() {
    const auto is_value_name = [](const Place& place) {
      return place.parent->kind == Kind::kNode &&
             (place.field->number == kInput || place.field->number == kOutput);
    };
    Field* from = pick(model_, is_value_name).field;
    if (from != nullptr) pick(model_, is_value_name).field->bytes = below(4) == 0 ? "" : from->bytes;
  }

  void change_text() {
    Field* field = pick(model_, [](const Place& place) {
                     return place.field->kind == Kind::kNone &&
                            place.field->wire_type == pbf_wire_type::length_delimited &&
                            (place.parent->kind == Kind::kAttribute || place.parent->kind == Kind::kTensor ||
                             place.field->number == kOpType);
                   }).field;
    if (field == nullptr) return;
    std::string& text = field->bytes;
    const size_t size = text.size();
    text.resize(size + 16);
    text.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(text.data()), size, text.size()));
  }

  // Gives the tensor as much data as its type and shape now ask for.
  static void fit_data(Field& tensor) {
    const Field* type = tensor.find(kDataType);
    Field* data = tensor.find(kRawData);
    if (type == nullptr || data == nullptr || type->value >= kTypeBits.size()) return;
    uint64_t count = 1;
    for (const Field& field : tensor.fields) {
      if (field.number == kDims)
        count = std::min(count * std::min(field.value, kMostElements + 1), kMostElements + 1);
    }
    if (count > kMostElements) return;
    const std::string pattern = data->bytes.empty() ? std::string(1, '\0') : data->bytes;
    data->bytes.resize((count * kTypeBits[type->value] + 7) / 8);
    for (size_t index = 0; index < data->bytes.size(); ++index)
      data->bytes[index] = pattern[index % pattern.size()];
  }

  void reshape_tensor() {
    Field* tensor = pick_message(Kind::kTensor);
    if (tensor == nullptr) return;
    const Place dim = pick(*tensor, [](const Place& place) { return place.field->number == kDims; });
    const uint64_t choice = below(6);
    if (dim.field == nullptr || choice == 0) {
      tensor->fields.push_back({.number = kDims, .value = below(4)});
    } else if (choice == 1) {
      tensor->fields.erase(tensor->fields.begin() + (dim.field - tensor->fields.data()));
    } else {
      dim.field->value = choice == 2 ? 0 : odd_integer() & INT64_MAX;
    }
    fit_data(*tensor);
  }

  // Operands mostly have to agree, so these two change every like type, or every like dimension.
  void retype_all() {
    const auto is_type = [](const Place& place) {
      return (place.parent->kind == Kind::kTensor && place.field->number == kDataType) ||
             (place.parent->kind == Kind::kTensorType && place.field->number == 1);
    };
    replace_all(is_type, 1 + below(kTypeBits.size() - 1));
  }

  void replace_dimension() {
    const auto is_dimension = [](const Place& place) {
      return (place.parent->kind == Kind::kTensor || place.parent->kind == Kind::kDimension) &&
             place.field->number == 1;
    };
    replace_all(is_dimension, below(3) == 0 ? 0 : odd_integer() & INT64_MAX);
  }

  template <class Filter>
  void replace_all(Filter filter, uint64_t replacement) {
    const Field* chosen = pick(model_, filter).field;
    if (chosen == nullptr) return;
    const uint64_t old = chosen->value;
    std::vector<Place> places;
    list_fields(model_, places);
    for (const Place& place : places) {
      if (!filter(place) || place.field->value != old) continue;
      place.field->value = replacement;
      if (place.parent->kind == Kind::kTensor) fit_data(*place.parent);
    }
  }

  void change_element() {
    Field* tensor = pick_message(Kind::kTensor);
    const Field* type = tensor != nullptr ? tensor->find(kDataType) : nullptr;
    Field* data = tensor != nullptr ? tensor->find(kRawData) : nullptr;
    if (type == nullptr || data == nullptr || type->value >= kTypeBits.size()) return;
    const size_t size = std::clamp(kTypeBits[type->value] / 8, 1, 8);
    if (data->bytes.size() < size) return;
    const uint64_t bits = type->value == kFloat32   ? std::bit_cast<uint32_t>(odd_real())
                          : type->value == kFloat64 ? std::bit_cast<uint64_t>(static_cast<double>(odd_real()))
                                                    : odd_integer();
    std::memcpy(&data->bytes[below(data->bytes.size() / size) * size], &bits, size);
  }

  Field& model_;
  std::mt19937_64 random_;
};

std::optional<Field> parse(const uint8_t* data, size_t size) {
  return parse_model({reinterpret_cast<const char*>(data), size});
}

// Returns the size, or 0 if it does not fit.
size_t store(const Field& model, uint8_t* data, size_t max_size) {
  const std::string bytes = serialize(model);
  if (bytes.size() > max_size) return 0;
  std::ranges::copy(bytes, data);
  return bytes.size();
}

}  // namespace
}  // namespace fuzz

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  std::optional<fuzz::Field> model = fuzz::parse(data, size);
  // Some edits are left to libFuzzer, to damage the encoding itself.
  if (!model || seed % 12 == 0) return LLVMFuzzerMutate(data, size, max_size);
  fuzz::Mutator(*model, seed).mutate();
  const size_t stored = fuzz::store(*model, data, max_size);
  return stored != 0 ? stored : size;
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t* data, size_t size, const uint8_t* other_data,
                                            size_t other_size, uint8_t* out, size_t max_size, unsigned seed) {
  std::optional<fuzz::Field> model = fuzz::parse(data, size);
  std::optional<fuzz::Field> other = fuzz::parse(other_data, other_size);
  if (!model || !other) return 0;
  fuzz::Mutator(*model, seed).cross_with(*other);
  return fuzz::store(*model, out, max_size);
}
