#include "onnx/scope.hpp"

namespace whittle {

// FNV-1a, folded so that the low bits depend on all of it.
uint64_t hash_of(Bytes name) {
  uint64_t hash = 0xCBF29CE484222325;
  for (const uint8_t byte : name) hash = (hash ^ byte) * 0x100000001B3;
  return hash ^ hash >> 32;
}

// Open addressing over a power-of-two table.
Scope::Entry& Scope::entry_for(Bytes name) const {
  const auto as_string = [](Bytes bytes) {
    return String{reinterpret_cast<const char*>(bytes.begin()), bytes.size()};
  };
  for (uint64_t hash = hash_of(name);; ++hash) {
    Entry& entry = table_[hash & (table_.size() - 1)];
    if (entry.value == nullptr || as_string(entry.name) == as_string(name)) return entry;
  }
}

Value* Scope::find(Bytes name) const { return table_.empty() ? nullptr : entry_for(name).value; }

void Scope::bind(Bytes name, Value* value) {
  if (2 * ++used_ > table_.size()) {
    const Span<Entry> old = table_;
    table_ = region_.array<Entry>(max(2 * old.size(), 32));
    for (const Entry& entry : old) {
      if (entry.value != nullptr) entry_for(entry.name) = entry;
    }
  }
  entry_for(name) = {name, value};
}

Value* Scope::resolve(Bytes name) {
  if (Value* own = find(name)) return own;
  Value* outside = outer_ != nullptr ? outer_->resolve(name) : nullptr;
  if (outside == nullptr) return nullptr;
  Value* inside = graph_.captures.push(graph_.model->region, graph_.add_value());
  inside->name = outside->name;
  captured_.push(region_, outside);
  bind(name, inside);
  return inside;
}

}  // namespace whittle
