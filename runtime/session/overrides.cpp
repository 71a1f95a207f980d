#include "session/overrides.hpp"

#include <cstdlib>

#include "graph/features.hpp"
#include "session/load_model.hpp"

namespace whittle {

Overrides::~Overrides() {
  failure_.discard();
  drop_second();
}

void Overrides::drop_second() {
  if (!kOverrides || second_ == nullptr) return;
  second_->~Model();
  std::free(second_);
  second_ = nullptr;
}

void Overrides::note_initializers(Model& first) {
  if (first.overridable.empty()) return;
  for (Value* value : first.graph.constants) initializers_.push(first.region, value);
}

// Both models were read from the same bytes, so their initializers are in the same order.
void Overrides::share_initializers() {
  const List<Value*>& own = second_->graph.constants;
  for (size_t index = 0; index < min(own.size(), initializers_.size()); ++index) {
    Value& value = *own[index];
    Value& original = *initializers_[index];
    value.outer = &original;
    // The original has no data to share if it is still in the file, or was freed after folding or packing.
    if (original.stored != nullptr || original.constant == nullptr || !original.constant->present()) continue;
    *value.constant = *original.constant;
    value.stored = nullptr;
  }
}

Status Overrides::make_inputs() {
  Model& model = *second_;
  Graph& graph = model.graph;
  for (const Port& port : model.overridable) {
    Value& value = *port.value;
    TRY(value.fetch());
    defaults_.push(model.region, value.constant);
    value.constant = nullptr;
    value.outer = nullptr;
    graph.inputs.push(model.region, port);
  }
  size_t kept = 0;
  for (Value* value : graph.constants) {
    if (value->constant != nullptr) graph.constants[kept++] = value;
  }
  graph.constants.truncate(kept);
  return {};
}

// The second model has a heap of its own, so that all of its memory can be given back if it fails.
Status Overrides::load_second(const Origin& origin, const LoadOptions& options, Model& first) {
  void* memory = std::malloc(sizeof(Model));
  if (memory == nullptr) return out_of_memory();
  second_ = new (memory) Model;
  second_->seeded = first.seeded;
  second_->region.allowance = first.region.allowance;
  second_->heap.set_limit(first.heap.limit());
  second_->heap.charge(first.heap.used());
  TRY(load_model(origin, options, *second_, [&] {
    TRY(check_unchanged(origin, *second_));
    share_initializers();
    return make_inputs();
  }));
  first.heap.charge(second_->heap.used() - first.heap.used());
  return {};
}

void Overrides::load(const Origin& origin, const LoadOptions& options, Model& first) {
  if (CC_OPTIONAL(features, "overridable_initializers")) {
    failure_ = load_second(origin, options, first);
    if (!failure_.ok()) drop_second();
    return;
  }
  failure_ = first.heap.guard_load([&] {
    first.lack("overridable_initializers", first.overridable[0].name);
    return first.refusals.report(origin.label());
  });
}

Status Overrides::choose(const Graph*& graph) const {
  if (!kOverrides || !failure_.ok()) {
    return fail(failure_.error()->code, "no initializer can be overridden: %s", failure_.error()->message);
  }
  graph = &second_->graph;
  return {};
}

void Overrides::fill_defaults(Span<Tensor> inputs) const {
  Tensor* input = inputs.end() - defaults_.size();
  for (const Tensor* fallback : defaults_) {
    if (!input->present()) *input = *fallback;
    ++input;
  }
}

}  // namespace whittle
