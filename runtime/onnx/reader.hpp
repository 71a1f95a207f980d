#pragma once

#include "base/file.hpp"
#include "graph/model.hpp"

namespace whittle {

// Fills `model` from the bytes of an ONNX file and keeps no pointer into them, but `file` must stay open
// until the model is compiled. Model-local functions are
// inlined. Nodes stay in the file's order. `file` is the one that `bytes` maps and `folder` holds external
// weights; either may be null.
Status read_model(Bytes bytes, const File* file, const char* folder, Model& model);

}  // namespace whittle
