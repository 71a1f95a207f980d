// The part of onnxruntime's C API that cc-runner calls, so that building needs none of its headers. The API
// is a table of functions that only grows, and each is known by its place there.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tools::ort {

struct Allocator;
struct Env;
struct Options;
struct Session;
struct ShapeInfo;
struct Status;  // null for success
struct Value;

// The API version of onnxruntime 1.15, the first release with every function below.
constexpr uint32_t kApiVersion = 15;

constexpr int kLogOnlyFatal = 4;
constexpr int kNoOptimization = 0;
constexpr int kAllOptimization = 99;
constexpr int kTensor = 1;
constexpr int kSequence = 2;
constexpr int kMap = 3;

struct ApiBase {
  void* const* (*table)(uint32_t version);  // null if the library is older
  const char* (*version)();
};

template <typename Function>
struct Slot {
  size_t place;
};

// Under the names that onnxruntime gives them. Element types have ONNX's numbers.
constexpr Slot<const char*(const Status*)> GetErrorMessage{2};
constexpr Slot<Status*(int log_level, const char* log_name, Env**)> CreateEnv{3};
constexpr Slot<Status*(const Env*)> DisableTelemetryEvents{6};
constexpr Slot<Status*(const Env*, const char* path, const Options*, Session**)> CreateSession{7};
constexpr Slot<Status*(Session*, const void* run_options, const char* const* input_names,
                       const Value* const* inputs, size_t input_count, const char* const* output_names,
                       size_t output_count, Value** outputs)>
    Run{9};
constexpr Slot<Status*(Options**)> CreateSessionOptions{10};
constexpr Slot<Status*(Options*, int)> SetSessionGraphOptimizationLevel{23};
constexpr Slot<Status*(Options*, int)> SetIntraOpNumThreads{24};
constexpr Slot<Status*(const Session*, size_t*)> SessionGetOutputCount{31};
constexpr Slot<Status*(const Session*, size_t index, Allocator*, char**)> SessionGetOutputName{37};
constexpr Slot<Status*(Allocator*, const int64_t* dims, size_t rank, int type, Value**)>
    CreateTensorAsOrtValue{48};
constexpr Slot<Status*(Value*, void**)> GetTensorMutableData{51};
constexpr Slot<Status*(const Value*, size_t*)> GetStringTensorDataLength{53};
constexpr Slot<Status*(const Value*, void* text, size_t size, size_t* starts, size_t count)>
    GetStringTensorContent{54};
constexpr Slot<Status*(const ShapeInfo*, int*)> GetTensorElementType{60};
constexpr Slot<Status*(const ShapeInfo*, size_t*)> GetDimensionsCount{61};
constexpr Slot<Status*(const ShapeInfo*, int64_t* dims, size_t rank)> GetDimensions{62};
constexpr Slot<Status*(const Value*, ShapeInfo**)> GetTensorTypeAndShape{65};
constexpr Slot<Status*(const Value*, int*)> GetValueType{67};
constexpr Slot<Status*(Allocator*, void*)> AllocatorFree{76};
constexpr Slot<Status*(Allocator**)> GetAllocatorWithDefaultOptions{78};
constexpr Slot<Status*(const Value*, int index, Allocator*, Value**)> GetValue{80};
constexpr Slot<Status*(const Value*, size_t*)> GetValueCount{81};
constexpr Slot<Status*(const Value* const* items, size_t count, int kind, Value**)> CreateValue{82};
constexpr Slot<void(Env*)> ReleaseEnv{92};
constexpr Slot<void(Status*)> ReleaseStatus{93};
constexpr Slot<void(Session*)> ReleaseSession{95};
constexpr Slot<void(Value*)> ReleaseValue{96};
constexpr Slot<void(ShapeInfo*)> ReleaseTensorTypeAndShapeInfo{99};
constexpr Slot<void(Options*)> ReleaseSessionOptions{100};
constexpr Slot<Status*(const Value*, int*)> HasValue{192};
constexpr Slot<Status*(Value*, size_t index, size_t size, char**)> GetResizedStringTensorElementBuffer{252};

}  // namespace tools::ort
