// Runs that replace initializers.
//
// The session's model treats every initializer as a constant, so that passes can fold and pack it. A run that
// feeds an initializer uses a second model, in which the overridable initializers are inputs. The second
// model is compiled at load too, since gates are passed only then, and shares the first model's other
// weights.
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

  // Call this between reading and compiling the session's model.
  void note_initializers(Model& first);
  // Loads the second model, once the first is compiled. A failure is reported only to the runs that override
  // an initializer.
  void load(const Origin& origin, const LoadOptions& options, Model& first);

  // For a run that replaces an initializer: gives the second model's graph.
  Status choose(const Graph*& graph) const;
  // For the second graph: puts the defaults in place of the absent values.
  void fill_defaults(Span<Tensor> inputs) const;

 private:
  Status load_second(const Origin& origin, const LoadOptions& options, Model& first);
  void share_initializers();
  Status make_inputs();
  void drop_second();

  // The first model's initializers, in the order that they were read.
  List<Value*> initializers_;
  Model* second_ = nullptr;
  // The default value of each overridable initializer.
  List<const Tensor*> defaults_;
  Status failure_;
};

}  // namespace whittle
