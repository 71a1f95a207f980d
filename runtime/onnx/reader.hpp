#pragma once

#include "base/file.hpp"
#include "graph/model.hpp"

namespace whittle {

// Where a model comes from. All but `bytes` may be null.
struct Origin {
  // The caller's bytes, or else the copy that `file` reserved.
  Bytes bytes;
  const File* file = nullptr;
  const char* path = nullptr;
  // The folder of external weights, if it is not that of `path`.
  const char* data_dir = nullptr;

  // The model's name in a command that an error message suggests.
  const char* label() const { return path != nullptr ? path : "MODEL"; }
};

// Fills `model` from an ONNX file and keeps no pointer into its bytes, but the file must stay open until the
// model is compiled. Model-local functions are inlined. Nodes stay in the file's order.
Status read_model(const Origin& origin, Model& model);

}  // namespace whittle
