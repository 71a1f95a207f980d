// What a kernel sees of a run.
#pragma once

#include "base/thread_pool.hpp"
#include "graph/graph.hpp"

namespace whittle {

class LoopStrings;

// The state of one run, shared by its subgraphs.
struct Run {
  // Has no arena while folding constants, whose results must outlive the run.
  Memory memory;
  // Owns the text of the strings that the run makes.
  Region& strings;
  Workers workers;
  // What the caller gave: the inputs, and the memory for each output, if any.
  Span<const Tensor> inputs = {};
  Span<const Tensor> destinations = {};
  // Counts the calls of random operators, so that each turn of a loop draws other numbers.
  uint64_t draws = 0;
  // Which run of the session this is, from 0.
  uint64_t run_number = 0;
  // Set while a loop runs, which then owns the strings that are made.
  LoopStrings* loop_strings = nullptr;
  // The session's executor, which runs the bodies of control flow. It is null during constant folding, which
  // never runs such nodes.
  Status (*execute)(const Graph& graph, Run& run, const Call* owner, Span<Tensor> inputs,
                    Span<Tensor> outputs) = nullptr;
  // The slots of the main graph.
  Span<const Tensor> main_slots = {};
  // What a skipped input reads as.
  const Tensor absent{};

  // A string element with `size` characters, which the caller writes through `chars`.
  Status make_string(uint64_t size, StringRef& element, char*& chars) const;
};

inline const Tensor& value_in(const Tensor* slots, const Value& value) {
  return value.constant != nullptr ? *value.constant : slots[value.slot];
}

// One execution of one node.
class Call {
 public:
  Call(const Node& node, Run& run, Tensor* slots) : node_(node), run_(run), slots_(slots) {}
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  const Node& node() const { return node_; }
  Run& run() const { return run_; }
  Workers workers() const { return run_.workers; }

  size_t input_count() const { return node_.input_count(); }
  // Absent, with a count of 0, if the input is skipped or an empty optional.
  const Tensor& in(size_t index) const;
  // Like in(), but the data may not be there yet: see Tensor::settle(). It also reaches the inputs past
  // input_count(), which are the outer values that the node's bodies use.
  [[gnu::pure]] const Tensor& peek(size_t index) const;
  [[gnu::pure]] bool has(size_t index) const;
  // Whether nothing reads the input after this node, and the node itself names it only once.
  bool is_last_use(size_t index) const;
  // Lets go of an input early, if this is its last use, so that a body may overwrite a copy of it.
  void drop(size_t index) const {
    if (is_last_use(index)) slots_[node_.inputs[index]->slot].reset();
  }
  // Gives a body the outer values that it uses.
  void pass_captures(const Graph& body, Tensor* body_slots) const;
  // Promises that the node runs one body once, and reads no input after that.
  void promise_one_body() { one_body_ = true; }
  // These read an input of one element, of any type in kNumbers or bool. If the input is absent, `value` is
  // left as it is.
  Status scalar(size_t index, double& value) const;
  Status scalar(size_t index, int64_t& value) const;
  // Reads an i32 or i64 input that lists dimensions, axes or the like. Empty if it is absent.
  Status list(size_t index, Shape& values) const;

  size_t output_count() const { return node_.outputs.size(); }
  // False if the node has no such output or nothing reads it. Any output below output_count() may be set.
  bool wants(size_t index) const;
  [[gnu::pure]] Tensor& out(size_t index = 0) const;
  // Where an output's data should come from, for a kernel that cannot use allocate().
  Memory memory_for(size_t index) const {
    return index < output_count() && node_.outputs[index]->escapes ? run_.memory.lasting() : run_.memory;
  }
  // Allocates an output, uninitialized, with the type that it was given at load.
  Status allocate(size_t index, const Shape& shape) const;
  // Makes the first output the same memory as an input, if that has this shape and the output's type, and
  // nothing else can read it any more. Otherwise returns false.
  bool take_over(size_t input, const Shape& shape) const;
  // The caller's memory for an output; absent if it gave none.
  const Tensor& destination(size_t index) const;
  // Like take_over(), for an input that the caller also gave as the memory of this output.
  bool update_in_place(size_t input, size_t output) const;
  // The output shares `tensor`'s data.
  Status alias(size_t index, const Tensor& tensor, const Shape& shape) const;

  // Uninitialized memory that lasts until the call ends.
  template <class T>
  Status scratch(int64_t count, T*& memory) {
    void* bytes = nullptr;
    const Status status = scratch_bytes(count, sizeof(T), bytes);  // NOLINT(bugprone-sizeof-expression)
    memory = static_cast<T*>(bytes);
    return status;
  }
  // Runs a graph that Setup::compile() compiled for this node. It leaves `inputs` absent.
  Status run_subgraph(const Graph& graph, Span<Tensor> inputs, Span<Tensor> outputs) const;

 private:
  Status scratch_bytes(int64_t count, size_t item_size, void*& memory);

  const Node& node_;
  Run& run_;
  Tensor* slots_;
  Buffer* scratch_ = nullptr;
  bool one_body_ = false;
};

// Whether any of `tensors` shares a byte with `other`.
bool any_overlaps(Span<const Tensor> tensors, const Tensor& other);

// Runs a prepared node on the values in `slots`.
Status run_node(const Node& node, Run& run, Tensor* slots);

}  // namespace whittle
