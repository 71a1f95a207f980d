// Loads a model, runs it on made-up inputs and reads every byte of its outputs.
#include <whittle/whittle.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <random>
#include <string>
#include <string_view>
#include <vector>

namespace {

constexpr int64_t kMostElements = 1 << 14;

size_t element_size(whittle_type type) {
  constexpr std::array<size_t, 17> kSizes = {0, 4, 1, 1, 2, 2, 4,  8, sizeof(whittle_string),
                                             1, 2, 8, 4, 8, 8, 16, 2};
  return type < kSizes.size() ? kSizes[type] : 1;
}

// Frees the error. An error without a message is a finding.
bool succeeded(whittle_error* error) {
  if (error == nullptr) return true;
  if (std::strlen(whittle_error_message(error)) == 0) std::abort();
  whittle_error_free(error);
  return false;
}

class Inputs {
 public:
  explicit Inputs(size_t seed) : random_(seed) {}
  Inputs(const Inputs&) = delete;
  Inputs& operator=(const Inputs&) = delete;
  ~Inputs() {
    for (whittle_value* value : values_) whittle_value_free(value);
  }

  // Null if the port asks for too much.
  const whittle_value* make(const whittle_port* port) {
    if (whittle_port_is_optional(port) != 0 && random_() % 4 == 0) return nullptr;
    if (whittle_port_kind(port) == WHITTLE_TENSOR) return make_tensor(port);
    if (whittle_port_kind(port) != WHITTLE_SEQUENCE) return make_map(port);
    std::vector<const whittle_value*>& items = sequences_.emplace_back(random_() % 4);
    for (const whittle_value*& item : items) item = make_tensor(port);
    succeeded(
        whittle_sequence_wrap(whittle_port_type(port), items.data(), items.size(), &values_.emplace_back()));
    return values_.back();
  }

 private:
  const whittle_value* make_tensor(const whittle_port* port) {
    const int rank = whittle_port_rank(port);
    std::vector<int64_t> dims(rank >= 0 ? rank : random_() % 4);
    int64_t count = 1;
    for (int axis = 0; int64_t& dim : dims) {
      dim = rank >= 0 ? whittle_port_dim(port, axis++) : -1;
      if (dim < 0) dim = static_cast<int64_t>(random_() % 5);
      if (dim > kMostElements || (count *= dim) > kMostElements) return nullptr;
    }
    return make_tensor(whittle_port_type(port), dims, count);
  }

  const whittle_value* make_map(const whittle_port* port) {
    const auto count = static_cast<int64_t>(random_() % 5);
    std::vector<int64_t> dims = {count};
    const whittle_value* keys = make_tensor(whittle_port_key_type(port), dims, count);
    if (whittle_port_kind(port) == WHITTLE_MAP_SEQUENCE) dims.push_back(count);
    const whittle_value* values =
        make_tensor(whittle_port_type(port), dims, dims.size() == 1 ? count : count * count);
    succeeded(whittle_map_wrap(keys, values, &values_.emplace_back()));
    return values_.back();
  }

  const whittle_value* make_tensor(whittle_type type, const std::vector<int64_t>& dims, int64_t count) {
    std::vector<char>& bytes = buffers_.emplace_back(count * element_size(type));
    for (int64_t index = 0; index < count; ++index) fill(type, bytes.data() + index * element_size(type));
    succeeded(whittle_tensor_wrap(type, dims.data(), dims.size(), bytes.data(), bytes.size(),
                                  &values_.emplace_back()));
    return values_.back();
  }

  void fill(whittle_type type, char* element) {
    const auto store = [&](auto value) { std::memcpy(element, &value, element_size(type)); };
    const int64_t small = static_cast<int64_t>(random_() % 5) - 1;
    switch (type) {
      case WHITTLE_FLOAT32: return store(static_cast<float>(small) * 0.75F);
      case WHITTLE_FLOAT64: return store(static_cast<double>(small) * 0.75);
      case WHITTLE_STRING: return store(whittle_string{"a 1.5", static_cast<size_t>(small + 1)});
      case WHITTLE_BOOL: return store(small > 0);
      default: return store(std::array<int64_t, 2>{type >= WHITTLE_UINT4 ? small & 3 : small, 0});
    }
  }

  std::minstd_rand random_;
  std::deque<whittle_value*> values_;
  std::deque<std::vector<char>> buffers_;
  std::deque<std::vector<const whittle_value*>> sequences_;
};

void read_all(const whittle_value* value) {
  static volatile size_t sink = 0;
  const auto read = [](const void* data, size_t size) {
    sink = std::hash<std::string_view>()(std::string(static_cast<const char*>(data), size));
  };
  if (value == nullptr) return;
  const size_t count = whittle_value_count(value);
  if (whittle_value_kind(value) == WHITTLE_SEQUENCE) {
    for (size_t index = 0; index < count; ++index) read_all(whittle_sequence_item(value, index));
  } else if (whittle_value_kind(value) != WHITTLE_TENSOR) {
    read_all(whittle_map_keys(value));
    read_all(whittle_map_values(value));
  } else if (whittle_value_type(value) == WHITTLE_STRING) {
    const auto* strings = static_cast<const whittle_string*>(whittle_tensor_data(value));
    for (size_t index = 0; index < count; ++index) read(strings[index].data, strings[index].size);
  } else if (count != 0) {
    read(whittle_tensor_data(value), whittle_tensor_size(value));
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const size_t seed = std::hash<std::string_view>()({reinterpret_cast<const char*>(data), size});
  constexpr std::array kVariants = {"optimize=0", "isa=baseline", "isa=baseline,avx2", "optimize=1"};
  const std::array<const char*, 5> options = {"threads=1", "memory_limit=8000000", "timeout_ms=200",
                                              kVariants[seed % kVariants.size()], nullptr};
  whittle_session* session = nullptr;
  if (!succeeded(whittle_session_open_memory(data, size, options.data(), &session))) return 0;

  Inputs made(seed);
  std::vector<const whittle_value*> inputs(whittle_session_input_count(session));
  for (size_t index = 0; index < inputs.size(); ++index)
    inputs[index] = made.make(whittle_session_input(session, index));
  std::vector<whittle_value*> outputs(whittle_session_output_count(session));
  succeeded(whittle_session_run(session, inputs.data(), inputs.size(), outputs.data(), outputs.size()));
  whittle_session_free(session);
  for (whittle_value* output : outputs) {
    read_all(output);
    whittle_value_free(output);
  }
  return 0;
}
