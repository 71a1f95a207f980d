// Uses much of onnxruntime's C++ API and prints what it sees. The test runs it on both libraries, and
// compares.
#if __has_include(<onnxruntime_cxx_api.h>)
#include <onnxruntime_cxx_api.h>

#include <array>
#include <iostream>
#include <set>
#include <string>
#include <vector>

namespace {

void print(const Ort::ConstValue& value);

template <class T>
void print_numbers(const Ort::ConstValue& value, size_t count) {
  for (size_t i = 0; i < count; ++i) std::cout << ' ' << value.GetTensorData<T>()[i];
}

void print_tensor(const Ort::ConstValue& value) {
  const auto info = value.GetTensorTypeAndShapeInfo();
  const size_t count = info.GetElementCount();
  for (const int64_t size : info.GetShape()) std::cout << size << 'x';
  if (info.GetElementType() == ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT) return print_numbers<float>(value, count);
  if (info.GetElementType() == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64)
    return print_numbers<int64_t>(value, count);
  std::string all(value.GetStringTensorDataLength(), ' ');
  std::vector<size_t> offsets(count);
  value.GetStringTensorContent(all.data(), all.size(), offsets.data(), count);
  std::cout << all << offsets.back() << value.GetStringTensorElement(0);
}

void print(const Ort::ConstValue& value) {
  std::cout << " (" << value.GetTypeInfo().GetONNXType() << ' ';
  if (value.IsTensor()) print_tensor(value);
  for (size_t i = 0; !value.IsTensor() && i < value.GetCount(); ++i)
    print(value.GetValue(static_cast<int>(i), Ort::AllocatorWithDefaultOptions()).GetConst());
  std::cout << ')';
}

void print(const std::vector<Ort::Value>& values) {
  for (const Ort::Value& value : values) print(value.GetConst());
}

void print(const Ort::TypeInfo& type) {
  std::cout << " type " << type.GetONNXType();
  if (type.GetONNXType() == ONNX_TYPE_SEQUENCE)
    return print(type.GetSequenceTypeInfo().GetSequenceElementType());
  if (type.GetONNXType() == ONNX_TYPE_MAP) {
    std::cout << ' ' << type.GetMapTypeInfo().GetMapKeyType();
    return print(type.GetMapTypeInfo().GetMapValueType());
  }
  const auto info = type.GetTensorTypeAndShapeInfo();
  std::cout << ' ' << info.GetElementType();
  for (const int64_t size : info.GetShape()) std::cout << ' ' << size;
  for (const char* name : info.GetSymbolicDimensions()) std::cout << ' ' << name;
}

template <class Action>
void show(const char* label, Action action) {
  std::cout << label;
  try {
    action();
  } catch (const Ort::Exception& error) {
    std::cout << " error " << error.GetOrtErrorCode();
  }
  std::cout << '\n';
}

void describe(const Ort::Session& session) {
  const Ort::AllocatorWithDefaultOptions allocator;
  for (size_t i = 0; i < session.GetInputCount(); ++i)
    show(session.GetInputNameAllocated(i, allocator).get(), [&] { print(session.GetInputTypeInfo(i)); });
  for (size_t i = 0; i < session.GetOutputCount(); ++i)
    show(session.GetOutputNameAllocated(i, allocator).get(), [&] { print(session.GetOutputTypeInfo(i)); });
  std::cout << session.GetOverridableInitializerCount() << '\n';
}

void use_metadata(const Ort::ModelMetadata& metadata) {
  const Ort::AllocatorWithDefaultOptions allocator;
  std::cout << metadata.GetProducerNameAllocated(allocator).get()
            << metadata.GetGraphNameAllocated(allocator).get() << metadata.GetDomainAllocated(allocator).get()
            << metadata.GetDescriptionAllocated(allocator).get()
            << metadata.GetGraphDescriptionAllocated(allocator).get() << metadata.GetVersion();
  std::set<std::string> keys;
  for (const auto& key : metadata.GetCustomMetadataMapKeysAllocated(allocator)) keys.insert(key.get());
  for (const std::string& key : keys)
    std::cout << key << metadata.LookupCustomMetadataMapAllocated(key.c_str(), allocator).get();
  std::cout << !metadata.LookupCustomMetadataMapAllocated("none", allocator) << '\n';
}

void use_numbers(Ort::Session& session) {
  const auto cpu = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  const Ort::AllocatorWithDefaultOptions allocator;
  std::array<float, 4> x = {};
  std::array<float, 4> y = {};
  const std::array<int64_t, 3> dims = {2, 2, 1};
  std::vector<Ort::Value> inputs;
  inputs.push_back(Ort::Value::CreateTensor<bool>(allocator, dims.data(), 1));
  inputs.push_back(Ort::Value::CreateTensor(cpu, x.data(), x.size(), dims.data(), 2));
  inputs.push_back(Ort::Value::CreateTensor<float>(allocator, &dims[2], 1));
  // Clients fill their tensors afterwards.
  x = {1, 2, 3, 4};
  inputs[0].At<bool>({0}) = true;
  inputs[0].GetTensorMutableData<bool>()[1] = false;
  inputs[2].At<float>({0}) = 10;
  const std::array names = {"keep", "x", "scale"};
  const std::array outputs = {"size", "y", "z"};
  Ort::RunOptions options;
  const auto run = [&](size_t input_count, size_t first, size_t count) {
    return session.Run(options, names.data(), inputs.data(), input_count, &outputs.at(first), count);
  };
  show("all", [&] { print(run(2, 0, 2)); });
  show("one, with an override", [&] { print(run(3, 1, 1)); });
  show("unknown output", [&] { run(2, 1, 2); });
  show("too little memory", [&] { Ort::Value::CreateTensor(cpu, x.data(), 3, dims.data(), 2); });
  show("outside", [&] { inputs[1].At<float>({2, 0}); });
  show("terminated", [&] {
    options.SetTerminate();
    run(2, 0, 1);
  });
  options.UnsetTerminate();
  Ort::Value memory = Ort::Value::CreateTensor(cpu, y.data(), y.size(), dims.data(), 2);
  session.Run(options, names.data(), inputs.data(), 2, &outputs[1], &memory, 1);
  show("in the client's memory", [&] { std::cout << y[2]; });

  Ort::IoBinding binding(session);
  binding.BindInput("keep", inputs[0]);
  binding.BindInput("x", run(2, 1, 1)[0]);
  binding.BindOutput("y", memory);
  binding.BindOutput("size", cpu);
  for (int round = 0; round < 2; ++round) session.Run(options, binding);
  show("bound", [&] {
    print(binding.GetOutputValues());
    std::cout << y[2] << binding.GetOutputNames().at(1);
  });
  std::swap(inputs[0], inputs[1]);
  show("wrong type", [&] { run(2, 0, 1); });
}

void use_kinds(Ort::Session& session) {
  const Ort::AllocatorWithDefaultOptions allocator;
  const std::array<int64_t, 2> dims = {1, 2};
  const auto make_row = [&] {
    Ort::Value row = Ort::Value::CreateTensor<float>(allocator, dims.data(), 2);
    row.At<float>({0, 0}) = 0.25;
    row.At<float>({0, 1}) = 0.75;
    return row;
  };
  std::vector<Ort::Value> items;
  items.push_back(make_row());
  std::vector<Ort::Value> inputs;
  inputs.push_back(Ort::Value::CreateTensor(allocator, &dims[1], 1, ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING));
  inputs.push_back(Ort::Value::CreateSequence(items));
  inputs.push_back(make_row());
  items.clear();
  const std::array words = {"one", "two"};
  inputs[0].FillStringTensor(words.data(), words.size());
  inputs[0].FillStringTensorElement("a longer word", 0);
  const std::array names = {"words", "items", "row"};
  const std::array outputs = {"same", "longer", "scores"};
  show("kinds", [&] {
    print(session.Run(Ort::RunOptions(nullptr), names.data(), inputs.data(), 3, outputs.data(), 3));
  });
  show("no such string", [&] { inputs[0].FillStringTensorElement("", 2); });
}

}  // namespace

int main(int /*argc*/, char** argv) {
  const std::string folder = argv[1];
  const Ort::Env env(ORT_LOGGING_LEVEL_FATAL, "client");
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(2)
      .SetGraphOptimizationLevel(ORT_ENABLE_EXTENDED)
      .AddConfigEntry("a.key", "value");
  std::cout << options.Clone().GetConfigEntry("a.key") << Ort::GetAvailableProviders().back() << '\n';
  Ort::Session session(env, (folder + "/numbers.onnx").c_str(), options);
  describe(session);
  use_numbers(session);
  const Ort::ModelMetadata metadata = session.GetModelMetadata();
  const Ort::TypeInfo type = session.GetInputTypeInfo(0);
  session = Ort::Session(env, (folder + "/kinds.onnx").c_str(), options);
  // Both outlive their session.
  use_metadata(metadata);
  print(type);
  describe(session);
  use_kinds(session);
  show("no file", [&] { const Ort::Session none(env, "missing.onnx", options); });
  show("no model", [&] { const Ort::Session none(env, "not a model", 11, options); });
}
#endif
