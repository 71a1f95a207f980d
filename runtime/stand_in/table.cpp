// onnxruntime's two exported functions, and the table behind the first.
#include "platform/numbered_calls.hpp"
#include "stand_in/api.hpp"

namespace ort {
namespace {

// Clients that were built for a newer onnxruntime read further, so there are many more places than it has.
constexpr size_t kPlaces = 1024;

// It is filled by code, since each address in constant data would cost 24 bytes of relocation.
void* table[kPlaces];

// One for each place that slots.inc leaves out, so that the error can name it. The last takes all the rest.
constexpr unsigned kLastRefusal = whittle::platform::kNumberedCalls - 1;
void* refusals[kLastRefusal + 1];

[[gnu::constructor]] void fill_table() {
  prepare_default_allocator();
#define DOES(place, name, ...) table[place] = reinterpret_cast<void*>(&__VA_ARGS__);
#define IGNORES(place, name)
#include "stand_in/slots.inc"
#undef DOES
#undef IGNORES
  static constexpr uint16_t kIgnored[] = {
#define DOES(place, name, ...)
#define IGNORES(place, name) place,
#include "stand_in/slots.inc"
  };
  for (const uint16_t place : kIgnored) table[place] = reinterpret_cast<void*>(&accept);
  whittle::platform::fill_with_numbered_calls(refusals);
  unsigned next = 0;
  for (void*& place : table) {
    if (place == nullptr) place = refusals[next < kLastRefusal ? next++ : next];
  }
}

struct ApiBase {
  void* const* (*get_api)(uint32_t version);
  const char* (*get_version)();
};

constexpr ApiBase kApiBase = {[](uint32_t version) -> void* const* { return version != 0 ? table : nullptr; },
                              GetVersionString};

}  // namespace
}  // namespace ort

extern "C" {

[[gnu::used]] void* whittle_numbered_call(unsigned number) {
  unsigned place = 0;
  while (ort::table[place] != ort::refusals[number]) ++place;
  char message[200];
  std::snprintf(
      message, sizeof message,
      "Whittle lacks function %s%u of OrtApi. It has only the CPU, and no custom operators, profiler or "
      "model editing",
      number == ort::kLastRefusal ? ">=" : "", place);
  return ort::CreateStatus(ort::kNotImplemented, message);
}

WHITTLE_API const void* OrtGetApiBase() { return &ort::kApiBase; }

WHITTLE_API ort::Status* OrtSessionOptionsAppendExecutionProvider_CPU(ort::Options* /*options*/,
                                                                      int /*use_arena*/) {
  return nullptr;
}
}
