#include "onnx/scope.hpp"

#include "onnx/wire.hpp"

namespace whittle {

// FNV-1a, with the high half folded in so that the low bits depend on the whole hash.
uint64_t hash_of(Bytes name) {
  uint64_t hash = 0xCBF29CE484222325;
  for (const uint8_t byte : name) hash = (hash ^ byte) * 0x100000001B3;
  return hash ^ hash >> 32;
}

Scope::Scope(Graph& graph, Scope* outer) : graph_(graph), outer_(outer), region_(graph.model->heap) {}

// Open addressing over a power-of-two table. Each probe counts against the model's allowance, which ends the
// load of a file whose names were made to collide.
Binding& Scope::place_for(Bytes name) const {
  for (uint64_t hash = hash_of(name);; ++hash) {
    graph_.model->region.spend(name.size() + 1);
    Binding& binding = table_[hash & (table_.size() - 1)];
    if (binding.value == nullptr || same(binding.name, name)) return binding;
  }
}

Binding* Scope::find(Bytes name) const {
  Binding* binding = table_.empty() ? nullptr : &place_for(name);
  return binding != nullptr && binding->value != nullptr ? binding : nullptr;
}

void Scope::bind(Bytes name, Value* value, Binding::Kind kind) {
  if (2 * ++bound_ > table_.size()) {
    const Span<Binding> old = table_;
    const size_t size = max(2 * old.size(), 16);
    graph_.model->region.spend(size * sizeof(Binding));
    // If the load has failed, the old table still has room for the few names before the next check.
    if (void* memory = region_.allocate(size * sizeof(Binding))) {
      table_ = {static_cast<Binding*>(memory), size};
      for (const Binding& binding : old) {
        if (binding.value != nullptr && !region_.heap().load_failed()) place_for(binding.name) = binding;
      }
    }
  }
  place_for(name) = {name, value, kind, false};
}

Value* Scope::resolve(Bytes name) {
  if (Binding* own = find(name)) {
    own->used = true;
    return own->value;
  }
  Value* outside = outer_ != nullptr ? outer_->resolve(name) : nullptr;
  if (outside == nullptr || region_.heap().load_failed()) return nullptr;
  Value* inside = graph_.captures.push(graph_.model->region, graph_.add_value());
  inside->name = outside->name;
  captured_.push(region_, outside);
  bind(name, inside);
  return inside;
}

}  // namespace whittle
