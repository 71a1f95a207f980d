// What the operators that run a graph many times share.
#pragma once

#include "base/tensor_array.hpp"
#include "ops/framework/setup.hpp"

namespace whittle {

// True if both are tensors, or both sequences, of one element type. An unknown type, which only follows a
// refusal, fits anything.
bool same_contents(Type a, Type b);

// Types the node's outputs after the body's outputs from `first` on. The first `carried` of them are fed back
// as the body's inputs from `first_input` on, and the rest must be tensors.
Status type_body_outputs(const Setup& op, const Graph& body, size_t first, size_t carried,
                         size_t first_input);

// The inputs and outputs of a graph during one call of its node.
class BodyValues {
 public:
  explicit BodyValues(const Graph& body) : body_(body) {}

  Status allocate(const Call& call);
  Span<Tensor> inputs() { return inputs_.items(); }
  Span<Tensor> outputs() { return outputs_.items(); }
  Status run(const Call& call) { return call.run_subgraph(body_, inputs(), outputs()); }

 private:
  const Graph& body_;
  TensorArray inputs_;
  TensorArray outputs_;
};

// Stands in for the shape of an output of a body that never ran. Unknown dimensions are 0.
Shape declared_shape(const Port& port);

}  // namespace whittle
