// The names of a graph or a function body while it is read.
#pragma once

#include "base/file.hpp"
#include "graph/model.hpp"

namespace whittle {

uint64_t hash_of(Bytes name);

struct Binding {
  // A name that holds a constant may be given another, and may be listed as an input too.
  enum Kind : uint8_t { kVariable, kConstantNode, kInitializer, kOverridable };

  Bytes name;
  Value* value;
  Kind kind;
  bool used;
};

class Scope {
 public:
  // `outer` is the scope around a subgraph.
  Scope(Graph& graph, Scope* outer);

  Graph& graph() const { return graph_; }
  // Looks in this scope only, and returns null if the name is not bound. The result is valid until the next
  // name is bound.
  Binding* find(Bytes name) const;
  // `name` must outlive the scope.
  void bind(Bytes name, Value* value, Binding::Kind kind = Binding::kVariable);
  // Returns the name's value and marks the name as used. A name from an outer scope adds a capture to each
  // graph in between. Returns null if no scope has the name.
  Value* resolve(Bytes name);
  // The outer values behind the graph's captures.
  Span<Value* const> captured() const { return captured_; }

 private:
  Binding& place_for(Bytes name) const;

  Graph& graph_;
  Scope* outer_;
  Region region_;
  Span<Binding> table_;
  size_t bound_ = 0;
  List<Value*> captured_;
};

}  // namespace whittle
