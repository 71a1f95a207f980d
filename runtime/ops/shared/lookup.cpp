#include "ops/shared/lookup.hpp"

namespace whittle {
namespace {

uint64_t mix(uint64_t hash, uint64_t word) {
  const uint64_t product = (hash ^ word) * 0x9e3779b97f4a7c15;
  return product ^ product >> 32;
}

String string_at(const Key& key, int64_t index) {
  return key.tensor->data<StringRef>()[key.start + index * key.step].get();
}

// Returns a word that identifies a number's value, or the hash of a string.
uint64_t word_at(const Key& key, int64_t index, uint64_t seed = 0) {
  const Tensor& tensor = *key.tensor;
  const int64_t at = key.start + index * key.step;
  uint64_t word = 0;
  if (tensor.type() == DType::string) {
    const String text = string_at(key, index);
    word = seed;
    for (const char letter : Span(text.data, text.size)) word = mix(word, static_cast<uint8_t>(letter));
  } else if (tensor.type() == DType::f32 || tensor.type() == DType::f64) {
    const double real = tensor.type() == DType::f32 ? tensor.data<float>()[at] : tensor.data<double>()[at];
    // Adding zero turns -0 into 0.
    word = __builtin_bit_cast(uint64_t, __builtin_isnan(real) ? __builtin_nan("") : real + 0.0);
  } else if (tensor.type() == DType::i32) {
    word = tensor.index(at);
  } else {
    copy_bytes(&word, tensor.data() + at * size_of(tensor.type()), min(size_of(tensor.type()), sizeof(word)));
  }
  return word;
}

bool same_key(const Key& a, const Key& b) {
  const bool text = a.tensor->type() == DType::string;
  bool equal = a.length == b.length;
  for (int64_t index = 0; equal && index < a.length; ++index) {
    equal = text ? string_at(a, index) == string_at(b, index) : word_at(a, index) == word_at(b, index);
  }
  return equal;
}

}  // namespace

const Tensor* attribute_elements(const Setup& op, const char* name) {
  using Kind = Attribute::Kind;
  const auto view = [&](DType type, size_t count, const void* data) {
    return op.model().keep(Tensor(type, {static_cast<int64_t>(count)}, data));
  };
  if (const Attribute* ints = op.node().attribute(name, Kind::ints))
    return view(DType::i64, ints->count, ints->data);
  if (const Attribute* reals = op.node().attribute(name, Kind::floats))
    return view(DType::f32, reals->count, reals->data);
  if (op.node().attribute(name, Kind::strings) == nullptr) return op.node().get_tensor(name);
  const Span<const String> strings = op.node().get_strings(name);
  Span<StringRef> elements;
  if (!op.region().array(strings.size(), elements).ok()) return nullptr;
  for (size_t index = 0; index < strings.size(); ++index) elements[index].text = &strings[index];
  return view(DType::string, elements.size(), elements.begin());
}

int64_t Key::cost() const {
  size_t steps = length;
  for (int64_t index = 0; index < length && tensor->type() == DType::string; ++index)
    steps += string_at(*this, index).size;
  return static_cast<int64_t>(steps);
}

// At most half full, so a search soon meets an empty slot.
Status KeyTable::reserve(Region& region, size_t most_keys) { return region.array(2 * most_keys + 1, slots_); }

int64_t KeyTable::find(const Key& key) const {
  const Slot& slot = slot_of(key);
  return slot.key.tensor != nullptr ? slot.position : kMissing;
}

KeyTable::Slot& KeyTable::slot_of(const Key& key) const {
  // The seed differs from load to load, so a file cannot list keys that all collide. No result depends on it.
  const uint64_t seed = mix(0, reinterpret_cast<uintptr_t>(slots_.begin()));
  uint64_t hash = seed + key.length;
  for (int64_t index = 0; index < key.length; ++index) hash = mix(mix(hash, word_at(key, index, seed)), seed);
  for (;; ++hash) {
    Slot& slot = slots_[hash % slots_.size()];
    if (slot.key.tensor == nullptr || same_key(slot.key, key)) return slot;
  }
}

}  // namespace whittle
