// The names of a graph or a function body while it is read.
#pragma once

#include "base/file.hpp"
#include "graph/model.hpp"

namespace whittle {

uint64_t hash_of(Bytes name);

class Scope {
 public:
  // `outer` is the scope around a subgraph.
  Scope(Graph& graph, Scope* outer) : graph_(graph), outer_(outer), region_(graph.model->heap) {}

  Graph& graph() const { return graph_; }
  // Of this scope only; null if the name has none.
  Value* find(Bytes name) const;
  // `name` must outlive the scope.
  void bind(Bytes name, Value* value);
  // Also looks outward, and adds a capture to each graph on the way. Null if no scope has the name.
  Value* resolve(Bytes name);
  // The outer values behind the graph's captures.
  Span<Value* const> captured() const { return captured_; }

 private:
  struct Entry {
    Bytes name;
    Value* value;
  };
  Entry& entry_for(Bytes name) const;

  Graph& graph_;
  Scope* outer_;
  Region region_;
  Span<Entry> table_;
  size_t used_ = 0;
  List<Value*> captured_;
};

}  // namespace whittle
