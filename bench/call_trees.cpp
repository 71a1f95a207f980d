// Times a classifier with the input X and the outputs label and probabilities, through a C API.
//
//   call_trees whittle|LIBONNXRUNTIME MODEL BATCHES ROWS COLUMNS RUNS < floats
//
// Prints the CPU seconds of one run, which includes freeing its outputs. The inputs are wrapped beforehand.
#include <dlfcn.h>
#include <whittle/whittle.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <string>
#include <vector>

#include "runner/onnxruntime_api.hpp"

namespace {

namespace ort = tools::ort;

struct Batches {
  size_t count;
  std::array<int64_t, 2> dims;
  std::vector<float> floats{};

  [[nodiscard]] size_t bytes() const { return static_cast<size_t>(dims[0] * dims[1]) * sizeof(float); }
  [[nodiscard]] const float* at(size_t index) const { return &floats[index * bytes() / sizeof(float)]; }
};

void check(const void* error) {
  if (error != nullptr) std::abort();
}

// The first half of the runs warms the caches and the allocator.
template <typename Run>
double seconds_of_one(size_t runs, size_t batches, const Run& run) {
  std::clock_t start = 0;
  for (size_t at = 0; at < 2 * runs; ++at) {
    if (at == runs) start = std::clock();
    run(at % batches);
  }
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC / static_cast<double>(runs);
}

double time_whittle(const char* model, const Batches& batches, size_t runs) {
  const std::array<const char*, 2> options = {"threads=1", nullptr};
  whittle_session* session = nullptr;
  check(whittle_session_open(model, options.data(), &session));
  std::vector<whittle_value*> inputs(batches.count);
  for (size_t at = 0; at < batches.count; ++at)
    check(whittle_tensor_wrap(WHITTLE_FLOAT32, batches.dims.data(), 2, batches.at(at), batches.bytes(),
                              &inputs[at]));
  return seconds_of_one(runs, batches.count, [&](size_t batch) {
    std::array<whittle_value*, 2> outputs{};
    check(whittle_session_run(session, &inputs[batch], 1, outputs.data(), outputs.size()));
    for (whittle_value* output : outputs) whittle_value_free(output);
  });
}

double time_onnxruntime(const char* library, const char* model, const Batches& batches, size_t runs) {
  void* handle = dlopen(library, RTLD_NOW);
  if (handle == nullptr) std::abort();
  void* const* table =
      reinterpret_cast<const ort::ApiBase* (*)()>(dlsym(handle, "OrtGetApiBase"))()->table(ort::kApiVersion);
  const auto api = [table]<typename Function>(ort::Slot<Function> slot) {
    return reinterpret_cast<Function*>(table[slot.place]);
  };
  ort::Env* env = nullptr;
  ort::Options* options = nullptr;
  ort::Session* session = nullptr;
  ort::Allocator* allocator = nullptr;
  check(api(ort::CreateEnv)(ort::kLogOnlyFatal, "bench", &env));
  check(api(ort::DisableTelemetryEvents)(env));
  check(api(ort::CreateSessionOptions)(&options));
  check(api(ort::SetIntraOpNumThreads)(options, 1));
  check(api(ort::CreateSession)(env, model, options, &session));
  check(api(ort::GetAllocatorWithDefaultOptions)(&allocator));
  std::vector<ort::Value*> inputs(batches.count);
  for (size_t at = 0; at < batches.count; ++at) {
    void* data = nullptr;
    check(api(ort::CreateTensorAsOrtValue)(allocator, batches.dims.data(), 2, WHITTLE_FLOAT32, &inputs[at]));
    check(api(ort::GetTensorMutableData)(inputs[at], &data));
    std::memcpy(data, batches.at(at), batches.bytes());
  }
  const std::array<const char*, 3> names = {"X", "label", "probabilities"};
  return seconds_of_one(runs, batches.count, [&](size_t batch) {
    std::array<ort::Value*, 2> outputs{};
    check(api(ort::Run)(session, nullptr, names.data(), &inputs[batch], 1, &names[1], 2, outputs.data()));
    for (ort::Value* output : outputs) api(ort::ReleaseValue)(output);
  });
}

}  // namespace

int main(int count, char** words) {
  if (count != 7) return 2;
  Batches batches{std::stoul(words[3]), {std::stol(words[4]), std::stol(words[5])}};
  batches.floats.resize(batches.count * batches.bytes() / sizeof(float));
  if (std::fread(batches.floats.data(), batches.bytes(), batches.count, stdin) != batches.count) return 2;
  const size_t runs = std::stoul(words[6]);
  std::printf("%.9g\n", std::strcmp(words[1], "whittle") == 0
                            ? time_whittle(words[2], batches, runs)
                            : time_onnxruntime(words[1], words[2], batches, runs));
  return 0;
}
