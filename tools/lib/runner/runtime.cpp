#include "runner/runtime.hpp"

#include <list>
#include <map>
#include <utility>

#include "values/maps.hpp"

namespace tools {
namespace {

using OwnedValue = std::unique_ptr<whittle_value, void (*)(whittle_value*)>;

// The functions of a package that cc-build --name made start with the name of its library, libNAME.so.
std::string symbol_prefix(void* handle, const std::string& library) {
  const std::string file = library.substr(library.rfind('/') + 1);
  if (find_symbol(handle, "whittle_session_run") != nullptr) return "whittle_";
  if (file.ends_with(".dll")) return file.substr(0, file.find('.')) + '_';
  if (!file.starts_with("lib")) return "whittle_";
  return file.substr(3, file.find('.') - 3) + '_';
}

}  // namespace

#define IMPORT(name)                                                            \
  decltype(&whittle_##name) name = reinterpret_cast<decltype(&whittle_##name)>( \
      find_function(handle, (prefix + #name).c_str(), "a Whittle runtime"))
#define IMPORT_IF_PRESENT(name)    \
  decltype(&whittle_##name) name = \
      reinterpret_cast<decltype(&whittle_##name)>(find_symbol(handle, (prefix + #name).c_str()))

struct Runtime::Api {
  explicit Api(const std::string& library)
      : handle(open_library(library)), prefix(symbol_prefix(handle, library)) {}

  void check(whittle_error* error) const {
    if (error == nullptr) return;
    const std::unique_ptr<whittle_error, void (*)(whittle_error*)> owned(error, error_free);
    throw RuntimeError(error_code(error), error_message(error));
  }

  [[nodiscard]] Tensor copy_tensor(const whittle_value* value) const {
    const int64_t* dims = tensor_dims(value);
    Tensor tensor{value_type(value), Shape(dims, dims + tensor_rank(value))};
    if (tensor.type == WHITTLE_STRING) {
      const auto* strings = static_cast<const whittle_string*>(tensor_data(value));
      for (size_t i = 0; i < value_count(value); ++i) {
        tensor.strings.emplace_back(strings[i].data, strings[i].data + strings[i].size);
      }
    } else {
      const auto* bytes = static_cast<const char*>(tensor_data(value));
      tensor.bytes.assign(bytes, bytes + tensor_size(value));
    }
    return tensor;
  }

  [[nodiscard]] Value copy(const std::string& name, const whittle_value* value) const {
    if (value == nullptr) return {name, ValueKind::kEmptyOptional};
    if (value_kind(value) == WHITTLE_TENSOR) return tensor_value(name, copy_tensor(value));
    if (value_kind(value) != WHITTLE_SEQUENCE)
      return map_value(name, copy_tensor(map_keys(value)), copy_tensor(map_values(value)));
    Value sequence{name, ValueKind::kSequence, value_type(value)};
    for (size_t i = 0; i < value_count(value); ++i)
      sequence.tensors.push_back(copy_tensor(sequence_item(value, i)));
    return sequence;
  }

  // Maps the name of each overridable initializer to its index.
  [[nodiscard]] std::map<std::string, size_t> overridable_names(const whittle_session* session) const {
    std::map<std::string, size_t> names;
    for (size_t index = 0; session_overridable != nullptr; ++index) {
      const whittle_port* port = session_overridable(session, index);
      if (port == nullptr) break;
      names.emplace(port_name(port), index);
    }
    return names;
  }

  void* handle;
  std::string prefix;
  IMPORT(error_code);
  IMPORT(error_message);
  IMPORT(error_free);
  IMPORT(session_open);
  IMPORT(session_free);
  IMPORT(session_isa);
  IMPORT(session_input_count);
  IMPORT(session_output_count);
  IMPORT(session_output);
  IMPORT(session_find_input);
  IMPORT(session_run);
  IMPORT(port_name);
  IMPORT(tensor_wrap);
  IMPORT(sequence_wrap);
  IMPORT(value_free);
  IMPORT(value_kind);
  IMPORT(value_type);
  IMPORT(value_count);
  IMPORT(tensor_rank);
  IMPORT(tensor_dims);
  IMPORT(tensor_data);
  IMPORT(tensor_size);
  IMPORT(sequence_item);
  // Null in a package whose initializers are all constants, as those of version 0.1 are.
  IMPORT_IF_PRESENT(session_overridable);
  // Null in a package of version 0.1, which loads no model that has maps.
  IMPORT_IF_PRESENT(map_wrap);
  IMPORT_IF_PRESENT(map_keys);
  IMPORT_IF_PRESENT(map_values);
};

#undef IMPORT
#undef IMPORT_IF_PRESENT

// Owns the library's views of the inputs of one run.
class Runtime::Feed {
 public:
  explicit Feed(const Api& api) : api_(api) {}

  const whittle_value* wrap(const Value& value) {
    if (value.kind == ValueKind::kEmptyOptional) return nullptr;
    std::vector<const whittle_value*>& items = item_lists_.emplace_back();
    for (const Tensor& tensor : value.tensors) items.push_back(wrap(tensor));
    if (value.kind == ValueKind::kTensor) return items.at(0);
    if (holds_maps(value) && api_.map_wrap == nullptr)
      throw RuntimeError(WHITTLE_NOT_IMPLEMENTED, "this package is too old to take a map");
    whittle_value* container = nullptr;
    api_.check(holds_maps(value) ? api_.map_wrap(items.at(kKeysOfMap), items.at(kValuesOfMap), &container)
                                 : api_.sequence_wrap(value.type, items.data(), items.size(), &container));
    return views_.emplace_back(container, api_.value_free).get();
  }

 private:
  const whittle_value* wrap(const Tensor& tensor) {
    const void* data = tensor.bytes.data();
    size_t size = tensor.bytes.size();
    if (tensor.type == WHITTLE_STRING) {
      std::vector<whittle_string>& strings = string_lists_.emplace_back();
      for (const std::string& text : tensor.strings) strings.push_back({text.data(), text.size()});
      data = strings.data();
      size = strings.size() * sizeof(whittle_string);
    }
    whittle_value* view = nullptr;
    api_.check(api_.tensor_wrap(tensor.type, tensor.shape.data(), tensor.shape.size(), data, size, &view));
    return views_.emplace_back(view, api_.value_free).get();
  }

  const Api& api_;
  std::list<std::vector<whittle_string>> string_lists_;
  std::list<std::vector<const whittle_value*>> item_lists_;
  std::vector<OwnedValue> views_;
};

Runtime::Runtime(const std::string& library) : api_(std::make_unique<Api>(library)) {}

Runtime::~Runtime() {
  if (session_ != nullptr) api_->session_free(session_);
}

std::string Runtime::code_file() const {
  return file_of_function(reinterpret_cast<void*>(api_->session_run));
}

std::string Runtime::load(const std::string& model, const std::vector<std::string>& options) {
  if (session_ != nullptr) api_->session_free(std::exchange(session_, nullptr));
  std::vector<const char*> pointers;
  pointers.reserve(options.size() + 1);
  for (const std::string& option : options) pointers.push_back(option.c_str());
  pointers.push_back(nullptr);
  api_->check(api_->session_open(model.c_str(), pointers.data(), &session_));
  return api_->session_isa(session_);
}

Runtime::Result Runtime::run(const Values& inputs) const {
  Feed feed(*api_);
  std::vector<const whittle_value*> ordered(api_->session_input_count(session_));
  const size_t input_count = ordered.size();
  const std::map<std::string, size_t> overridable = api_->overridable_names(session_);
  for (const Value& input : inputs) {
    size_t index = 0;
    if (const auto found = overridable.find(input.name); found != overridable.end()) {
      ordered.resize(input_count + overridable.size());
      index = input_count + found->second;
    } else {
      api_->check(api_->session_find_input(session_, input.name.c_str(), &index));
    }
    ordered.at(index) = feed.wrap(input);
  }
  std::vector<whittle_value*> outputs(api_->session_output_count(session_));
  const auto start = std::chrono::steady_clock::now();
  api_->check(api_->session_run(session_, ordered.data(), ordered.size(), outputs.data(), outputs.size()));
  Result result{{}, std::chrono::steady_clock::now() - start};
  for (size_t i = 0; i < outputs.size(); ++i) {
    const OwnedValue output(outputs[i], api_->value_free);
    result.outputs.push_back(api_->copy(api_->port_name(api_->session_output(session_, i)), output.get()));
  }
  return result;
}

}  // namespace tools
