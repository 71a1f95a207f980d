#include "inputs/given.hpp"

#include <algorithm>

#include "support/error.hpp"
#include "support/text.hpp"
#include "values/element_type.hpp"
#include "values/maps.hpp"
#include "values/npz.hpp"

namespace tools {
namespace {

template <typename Named>
std::string names_of(const std::vector<Named>& items) {
  std::vector<std::string> names;
  for (const Named& item : items) names.push_back("'" + printable(item.name) + "'");
  return names.empty() ? "none" : join(names, ", ");
}

// Whether the array can be the bits of a type that numpy lacks.
bool holds_bits_of(const Tensor& tensor, const ElementType& type) {
  const bool raw = tensor.type == WHITTLE_UNDEFINED || element_type(tensor.type).family == Family::kUnsigned;
  return raw && type.numpy.empty() && type.family != Family::kString &&
         tensor.bytes.size() == element_count(tensor.shape) * type.size();
}

}  // namespace

InputFile::InputFile(std::filesystem::path file) : file_(std::move(file)), arrays_(read_arrays(file_)) {}

const Value* InputFile::find(const std::string& name) const {
  const auto found = std::ranges::find(arrays_, name, &Value::name);
  return found == arrays_.end() ? nullptr : &*found;
}

// The array of a plain .npy file has no name, and goes to a model's only input.
std::string InputFile::array_name(const Model& model, const Port& port) const {
  return model.inputs.size() == 1 && find("") != nullptr ? "" : port.name;
}

bool InputFile::serves(const Model& model) const {
  return std::ranges::any_of(model.inputs,
                             [&](const Port& port) {
                               if (port.key_type != WHITTLE_UNDEFINED)
                                 return find(map_part_name(port.name, kKeysOfMap)) != nullptr;
                               return find(port.sequence ? sequence_item_name(port.name, 0)
                                                         : array_name(model, port)) != nullptr;
                             }) ||
         (model.inputs.empty() && std::ranges::any_of(model.overridable, [&](const Port& port) {
            return find(port.name) != nullptr;
          }));
}

Tensor InputFile::take(const Value& array, const Port& port) {
  used_.insert(array.name);
  Tensor tensor = array.tensors.at(0);
  if (port.type == WHITTLE_UNDEFINED || tensor.type == port.type) return tensor;
  const ElementType& wanted = element_type(port.type);
  if (!holds_bits_of(tensor, wanted)) {
    fail("{}: the input '{}' must be {}, but the array is {}", file_.string(), printable(port.name),
         wanted.name, tensor.type == WHITTLE_UNDEFINED ? "raw bytes" : element_type(tensor.type).name);
  }
  tensor.type = port.type;
  return tensor;
}

Value InputFile::take_map(const Port& port) {
  const auto part = [&](size_t index, whittle_type type) {
    const Port named{map_part_name(port.name, index), type};
    const Value* array = find(named.name);
    if (array == nullptr) {
      fail("{} has no array '{}' for the map '{}'. Its arrays: {}", file_.string(), printable(named.name),
           printable(port.name), names_of(arrays_));
    }
    return take(*array, named);
  };
  Tensor keys = part(kKeysOfMap, port.key_type);
  Tensor values = part(kValuesOfMap, port.type);
  if (keys.shape.size() != 1 || values.shape.size() != (port.sequence ? 2 : 1) ||
      values.shape.back() != keys.shape[0]) {
    fail("{}: the map '{}' needs a list of keys and {} for each, not the shapes {} and {}", file_.string(),
         printable(port.name), port.sequence ? "a column of values" : "a value", shape_text(keys.shape),
         shape_text(values.shape));
  }
  return map_value(port.name, std::move(keys), std::move(values));
}

Values InputFile::inputs_for(const Model& model) {
  Values values;
  for (const Port& port : model.inputs) {
    if (port.key_type != WHITTLE_UNDEFINED) {
      values.push_back(take_map(port));
      continue;
    }
    Value value{port.name, port.sequence ? ValueKind::kSequence : ValueKind::kTensor, port.type};
    if (port.sequence) {
      while (const Value* item = find(sequence_item_name(port.name, value.tensors.size()))) {
        value.tensors.push_back(take(*item, port));
      }
    } else if (const Value* array = find(array_name(model, port))) {
      value.tensors.push_back(take(*array, port));
    }
    if (value.tensors.empty() && port.optional) value.kind = ValueKind::kEmptyOptional;
    if (value.tensors.empty() && value.kind == ValueKind::kTensor) {
      fail("{} has no array for the input '{}'. Its arrays: {}. The model's inputs: {}", file_.string(),
           printable(port.name), find("") != nullptr ? "one without a name" : names_of(arrays_),
           names_of(model.inputs));
    }
    values.push_back(std::move(value));
  }
  for (const Port& port : model.overridable) {
    if (const Value* array = find(port.name)) values.push_back(tensor_value(port.name, take(*array, port)));
  }
  return values;
}

void InputFile::check_all_used() const {
  for (const Value& array : arrays_) {
    if (!used_.contains(array.name)) {
      fail(
          "{} has the array '{}', but no model has an input of that name (an initializer can be fed only if "
          "it is listed as an input, from IR version 4 on)",
          file_.string(), printable(array.name));
    }
  }
}

}  // namespace tools
