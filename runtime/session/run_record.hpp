// What the instrumented build notes about runs, beside the gates: the time of each operator and, if
// cc-collect asks for them, each node's times and some of the inputs. In every other build, these classes do
// nothing.
#pragma once

#include <cc/gates.h>

#include "graph/graph.hpp"
#include "onnx/reader.hpp"

namespace whittle {

#if CC_MODE == CC_MODE_COLLECT

class RunRecord {
 public:
  // `hash` and `name` are the model's, as in the stats.
  void note_model(const Origin& origin, const char* hash, const char* name);
  void note_run(const Graph& graph, Span<const Tensor> inputs, uint64_t run_number) const;

 private:
  char hash_[65] = "";
  char name_[256] = "";
  int session_ = 0;  // counts those of this process
};

// Times a node while in scope. The time of the nodes in its bodies is theirs alone.
class NodeTimer {
 public:
  explicit NodeTimer(const Node& node);
  ~NodeTimer();
  NodeTimer(const NodeTimer&) = delete;
  NodeTimer& operator=(const NodeTimer&) = delete;

 private:
  void resume();
  void pause();

  const Node& node_;
  NodeTimer* outer_;
  cc_impl_site* task_ = nullptr;
  uint64_t begun_ = 0;
  uint64_t resumed_ = 0;
  uint64_t own_time_ = 0;
};

#else

struct RunRecord {
  void note_run(const Graph& /*graph*/, Span<const Tensor> /*inputs*/, uint64_t /*run_number*/) const {}
};

struct NodeTimer {
  explicit NodeTimer(const Node& /*node*/) {}
};

#endif

}  // namespace whittle
