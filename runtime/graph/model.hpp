#pragma once

#include "base/weight_store.hpp"
#include "graph/graph.hpp"
#include "graph/refusals.hpp"

namespace whittle {

// The layout of the C API's whittle_metadata.
struct Metadata {
  // The producer's name, the domain and the description of the model, then the graph's name and description.
  const char* texts[5];
  int64_t version;
  size_t entry_count;
  const char* const* keys_and_values;
};

// The main graph and everything that it and its subgraphs own.
struct Model {
  [[gnu::always_inline]] Model() { graph.model = this; }
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;
  ~Model();

  // A copy that is released with the model at the latest.
  Tensor* keep(const Tensor& tensor);
  // Notes that the model needs a feature which this package lacks. See WHITTLE_FEATURE.
  void lack(const char* feature, const char* where);
  Memory memory() { return {&heap}; }

  // Declared first, so that it is destroyed last. Runs allocate from it too.
  mutable Heap heap;
  Region region{heap};
  WeightStore weights{heap};
  Graph graph;
  Metadata metadata{};
  Refusals refusals{region};
  // Constants that the file also lists as inputs: those that a run may replace, and the others.
  List<Port> overridable;
  List<Port> constant_inputs;
  // The files of external weights. They hold no descriptors, and are only used while loading.
  List<const File*> external_files;
  // Whether the session has a seed. If not, random operators without their own ask the system for one.
  bool seeded = false;
  // Set if the file defines functions and this package cannot read them. An unknown operator may be one.
  bool has_unread_functions = false;
  List<Tensor*> tensors;
};

}  // namespace whittle
