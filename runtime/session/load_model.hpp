#pragma once

#include "onnx/reader.hpp"
#include "ops/framework/loader.hpp"

namespace whittle {

// Reads a model, calls `before_compiling`, and compiles it. The error lists all that the model needs and this
// library lacks, if there is any such thing.
Status load_model(const Origin& origin, const LoadOptions& options, Model& model,
                  FunctionRef<Status()> before_compiling);

// Fails if any file of the model has changed since it was first opened.
Status check_unchanged(const Origin& origin, const Model& model);

}  // namespace whittle
