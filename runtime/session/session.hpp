// A loaded model.
#pragma once

#include "base/arena_pool.hpp"
#include "base/file.hpp"
#include "base/thread_pool.hpp"
#include "graph/model.hpp"
#include "onnx/reader.hpp"
#include "ops/framework/loader.hpp"
#include "session/overrides.hpp"
#include "session/run_record.hpp"

namespace whittle {

class Session {
 public:
  // Inlined into `new Session()`, which has zeroed the memory, it stores only the few members that are not 0.
  [[gnu::always_inline]] Session() = default;

  // Loads the file at `path` or, if that is null, the bytes. `options` are those of whittle_session_open().
  Status open(const char* path, Bytes bytes, const char* const* options);

  const Model& model() const { return model_; }
  Isa isa() const { return options_.isa; }

  // `inputs` holds the graph's inputs, optionally followed by a tensor, which may be absent, for each
  // overridable initializer. The array is overwritten. Calls `deliver` with the outputs while they are valid.
  // If memory runs out, the run may be retried and call `deliver` again. Safe to call from several threads at
  // once.
  //
  // An output is normally made in memory of its own, which Tensor::make_private() keeps without a copy. One
  // that `deliver` does not keep is freed.
  //
  // `destinations` is empty, or has a tensor for each output: absent, or the caller's memory for it, with the
  // type and shape that the output will have. That output is delivered as a view of the memory. A destination
  // may also be an input, but may not overlap another destination. After an error it holds anything.
  //
  // `stop_flag` may be null. See Stop.
  Status run(Span<Tensor> inputs, FunctionRef<Status(Span<Tensor> outputs)> deliver,
             Span<const Tensor> destinations, const int* stop_flag) const;
  // Stops the runs that have begun.
  void cancel() const { __atomic_add_fetch(&cancellations_, 1, __ATOMIC_RELAXED); }

 private:
  Status load(Origin& origin, const char* const* options);
  Status load_models(const Origin& origin);

  Model model_;
  // Declared after the model, whose tensors it shares, so that it is destroyed first.
  Overrides overrides_;
  LoadOptions options_;
  uint64_t timeout_ms_ = 0;
  mutable uint32_t cancellations_ = 0;
  mutable uint64_t runs_begun_ = 0;
  // One run at a time uses the threads. A run that finds them taken does without.
  mutable ThreadPool pool_;
  mutable ArenaPool arenas_;
  [[no_unique_address]] RunRecord run_record_;
};

}  // namespace whittle
