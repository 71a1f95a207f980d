#include "runner/onnxruntime.hpp"

#include <algorithm>
#include <array>

#include "runner/onnxruntime_api.hpp"
#include "values/maps.hpp"
#include "values/packing.hpp"

namespace tools {
namespace {

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

// By ONNX's number of the type; 0 for strings.
size_t element_bits(int type) {
  constexpr std::array<uint8_t, 27> kBits = {0,  32,  8,  8, 16, 16, 32, 64, 0, 8, 16, 64, 32, 64,
                                             64, 128, 16, 8, 8,  8,  8,  4,  4, 4, 8,  2,  2};
  if (type < 1 || type >= std::ssize(kBits))
    throw RuntimeError(WHITTLE_NOT_IMPLEMENTED, "unknown element type " + std::to_string(type));
  return kBits[static_cast<size_t>(type)];
}

class OrtEngine : public Engine {
 public:
  explicit OrtEngine(void* const* table) : table_(table) { call(ort::DisableTelemetryEvents, env_.get()); }

  [[nodiscard]] std::string code_file() const override { return file_of_function(table_[ort::Run.place]); }

  std::string load(const std::string& model, const std::vector<std::string>& options) override {
    session_.reset();
    const auto settings = own(get<ort::Options*>(ort::CreateSessionOptions), ort::ReleaseSessionOptions);
    call(ort::SetSessionGraphOptimizationLevel, settings.get(),
         std::ranges::count(options, "optimize=0") != 0 ? ort::kNoOptimization : ort::kAllOptimization);
    for (const std::string& option : options) {
      if (option.starts_with("threads="))
        call(ort::SetIntraOpNumThreads, settings.get(), std::stoi(option.substr(option.find('=') + 1)));
    }
    session_.reset(get<ort::Session*>(ort::CreateSession, env_.get(), model.c_str(), settings.get()));
    output_names_.resize(get<size_t>(ort::SessionGetOutputCount, session_.get()));
    for (size_t i = 0; i < output_names_.size(); ++i) {
      char* name = get<char*>(ort::SessionGetOutputName, session_.get(), i, allocator_);
      output_names_[i] = name;
      call(ort::AllocatorFree, allocator_, name);
    }
    return "";
  }

  [[nodiscard]] Result run(const Values& inputs) const override {
    Kept kept;
    std::vector<const char*> input_names;
    std::vector<const ort::Value*> fed;
    for (const Value& input : inputs) {
      if (input.kind == ValueKind::kEmptyOptional) continue;
      input_names.push_back(input.name.c_str());
      fed.push_back(give(input, kept));
    }
    std::vector<const char*> output_names;
    for (const std::string& name : output_names_) output_names.push_back(name.c_str());
    std::vector<ort::Value*> outputs(output_names.size());
    const auto start = std::chrono::steady_clock::now();
    call(ort::Run, session_.get(), nullptr, input_names.data(), fed.data(), fed.size(), output_names.data(),
         outputs.size(), outputs.data());
    Result result{{}, std::chrono::steady_clock::now() - start};
    for (size_t i = 0; i < outputs.size(); ++i)
      result.outputs.push_back(take(output_names_[i], own(outputs[i], ort::ReleaseValue).get()));
    return result;
  }

 private:
  using Kept = std::vector<Owned<ort::Value>>;

  template <typename Function>
  Function* function(ort::Slot<Function> slot) const {
    return reinterpret_cast<Function*>(table_[slot.place]);
  }

  template <typename T>
  Owned<T> own(T* object, ort::Slot<void(T*)> release) const {
    return {object, function(release)};
  }

  template <typename Function, typename... Arguments>
  void call(ort::Slot<Function> slot, Arguments... arguments) const {
    const auto status = own(function(slot)(arguments...), ort::ReleaseStatus);
    if (status) throw RuntimeError(WHITTLE_RUN_FAILED, function(ort::GetErrorMessage)(status.get()));
  }

  // For a function that gives its result through its last parameter.
  template <typename T, typename Function, typename... Arguments>
  T get(ort::Slot<Function> slot, Arguments... arguments) const {
    T result{};
    call(slot, arguments..., &result);
    return result;
  }

  const ort::Value* give(const Tensor& tensor, Kept& kept) const {
    auto* value = get<ort::Value*>(ort::CreateTensorAsOrtValue, allocator_, tensor.shape.data(),
                                   tensor.shape.size(), static_cast<int>(tensor.type));
    kept.push_back(own(value, ort::ReleaseValue));
    for (size_t i = 0; i < tensor.strings.size(); ++i) {
      const std::string& text = tensor.strings[i];
      std::ranges::copy(text, get<char*>(ort::GetResizedStringTensorElementBuffer, value, i, text.size()));
    }
    if (tensor.bytes.empty()) return value;
    const size_t bits = element_bits(tensor.type);
    std::ranges::copy(bits < 8 ? pack_elements(tensor.bytes, bits) : tensor.bytes,
                      static_cast<char*>(get<void*>(ort::GetTensorMutableData, value)));
    return value;
  }

  const ort::Value* give(const Value& value, Kept& kept) const {
    std::vector<const ort::Value*> items;
    for (const Tensor& tensor : value.tensors) items.push_back(give(tensor, kept));
    if (value.kind == ValueKind::kTensor) return items.at(0);
    if (value.kind == ValueKind::kMapSequence)
      throw RuntimeError(WHITTLE_NOT_IMPLEMENTED, "a sequence of maps cannot be fed to its library");
    const bool is_map = value.kind == ValueKind::kMap;
    if (is_map) items = {items.at(kKeysOfMap), items.at(kValuesOfMap)};
    auto* container =
        get<ort::Value*>(ort::CreateValue, items.data(), items.size(), is_map ? ort::kMap : ort::kSequence);
    return kept.emplace_back(own(container, ort::ReleaseValue)).get();
  }

  std::vector<std::string> take_strings(const ort::Value* value, size_t count) const {
    std::string text(get<size_t>(ort::GetStringTensorDataLength, value), '\0');
    std::vector<size_t> starts(count + 1, text.size());
    call(ort::GetStringTensorContent, value, text.data(), text.size(), starts.data(), count);
    std::vector<std::string> strings;
    for (size_t i = 0; i < count; ++i) strings.push_back(text.substr(starts[i], starts[i + 1] - starts[i]));
    return strings;
  }

  Tensor take_tensor(ort::Value* value) const {
    const auto info =
        own(get<ort::ShapeInfo*>(ort::GetTensorTypeAndShape, value), ort::ReleaseTensorTypeAndShapeInfo);
    const int type = get<int>(ort::GetTensorElementType, info.get());
    const size_t bits = element_bits(type);
    Tensor tensor{static_cast<whittle_type>(type), Shape(get<size_t>(ort::GetDimensionsCount, info.get()))};
    call(ort::GetDimensions, info.get(), tensor.shape.data(), tensor.shape.size());
    size_t count = 1;
    for (const int64_t dim : tensor.shape) count *= static_cast<size_t>(dim);
    if (count == 0) return tensor;
    if (type == WHITTLE_STRING) {
      tensor.strings = take_strings(value, count);
    } else {
      tensor.bytes.assign(static_cast<const char*>(get<void*>(ort::GetTensorMutableData, value)),
                          ((count * bits) + 7) / 8);
      if (bits < 8) tensor.bytes = unpack_elements(tensor.bytes, bits, count);
    }
    return tensor;
  }

  // An item of a sequence, or a map's keys (0) or values (1).
  Owned<ort::Value> part(const ort::Value* value, size_t index) const {
    return own(get<ort::Value*>(ort::GetValue, value, static_cast<int>(index), allocator_),
               ort::ReleaseValue);
  }

  Value take(const std::string& name, ort::Value* value) const {
    if (value == nullptr || get<int>(ort::HasValue, value) == 0) return {name, ValueKind::kEmptyOptional};
    const int kind = get<int>(ort::GetValueType, value);
    if (kind == ort::kTensor) return tensor_value(name, take_tensor(value));
    if (kind == ort::kMap)
      return map_value(name, take_tensor(part(value, 0).get()), take_tensor(part(value, 1).get()));
    if (kind != ort::kSequence)
      throw RuntimeError(WHITTLE_NOT_IMPLEMENTED, "'" + name + "' is no tensor, map or sequence");
    Value sequence{name, ValueKind::kSequence};
    for (size_t i = 0; i < get<size_t>(ort::GetValueCount, value); ++i) {
      Value item = take(name, part(value, i).get());
      if (item.kind == ValueKind::kTensor) {
        sequence.type = sequence.tensors.emplace_back(std::move(item.tensors[0])).type;
        continue;
      }
      if (i == 0) sequence = map_value(name, {}, {item.type, {0, 0}});
      if (!append_map(sequence, item))
        throw RuntimeError(WHITTLE_NOT_IMPLEMENTED, "the maps of '" + name + "' differ in their keys");
    }
    return sequence;
  }

  void* const* table_;
  Owned<ort::Env> env_ =
      own(get<ort::Env*>(ort::CreateEnv, ort::kLogOnlyFatal, "cc-runner"), ort::ReleaseEnv);
  ort::Allocator* allocator_ = get<ort::Allocator*>(ort::GetAllocatorWithDefaultOptions);
  Owned<ort::Session> session_{nullptr, function(ort::ReleaseSession)};
  std::vector<std::string> output_names_;
};

}  // namespace

OnnxRuntime open_onnxruntime(const std::string& library) {
  void* handle = open_library(library);
  // This looks in the libraries that it links to as well.
  if (find_symbol(handle, "whittle_session_run") != nullptr)
    throw std::runtime_error("it is Whittle, which cannot vouch for itself");
  const ort::ApiBase* base =
      reinterpret_cast<const ort::ApiBase* (*)()>(find_function(handle, "OrtGetApiBase", "onnxruntime"))();
  const std::string version = base->version();
  void* const* table = base->table(ort::kApiVersion);
  if (table == nullptr)
    throw std::runtime_error("its version is " + version + ", and 1.15 or newer is needed");
  return {std::make_unique<OrtEngine>(table), version};
}

}  // namespace tools
