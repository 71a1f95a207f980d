// Runs that replace initializers.
//
// The session's model takes every initializer for a constant, so that passes can fold and pack it. A run that
// feeds one uses a second model, in which the overridable ones are inputs. That is compiled at load too,
// since gates are passed only then, and shares the first one's other weights.
#pragma once

#include "onnx/reader.hpp"
#include "ops/framework/loader.hpp"

namespace whittle {

class Overrides {
 public:
  Overrides() = default;
  Overrides(const Overrides&) = delete;
  Overrides& operator=(const Overrides&) = delete;
  ~Overrides();

  // Between reading and compiling the session's model.
  void note_initializers(Model& first);
  // Once that is compiled. A failure is kept for the runs that override.
  void load(const Origin& origin, const LoadOptions& options, Model& first);

  // `graph` starts as the first model's, and becomes the second's if `inputs` replaces any initializer.
  // `inputs` is cut to that graph's.
  Status choose(const Graph*& graph, Span<Tensor>& inputs) const;
  // For the second graph: puts the defaults in place of the absent values.
  void fill_defaults(Span<Tensor> inputs) const;

 private:
  Status load_second(const Origin& origin, const LoadOptions& options, Model& first);
  void share_initializers();
  Status make_inputs();
  void drop_second();

  // The first model's, in the order that they were read.
  List<Value*> initializers_;
  Model* second_ = nullptr;
  // For each overridable initializer.
  List<const Tensor*> defaults_;
  Status failure_;
};

}  // namespace whittle
