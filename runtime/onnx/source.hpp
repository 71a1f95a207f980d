// What the readers of a model's messages share. Field numbers in them are those of onnx.proto.
#pragma once

#include "graph/model.hpp"
#include "onnx/wire.hpp"

namespace whittle {

struct Source {
  Model& model;
  Bytes bytes;
  // The file that `bytes` maps, if any. Weights are read from it, so the mapping never becomes resident.
  const File* file;
  // Of external weights; null if there is none.
  const char* folder;
  bool damaged = false;

  Fields fields(Bytes message) { return {message, damaged}; }
  // The last field with this number; empty if there is none.
  Bytes find(Bytes message, uint32_t number) {
    Bytes found;
    for (Fields field = fields(message); field.next();) {
      if (field.number == number) found = field.bytes;
    }
    return found;
  }
  const char* text(Bytes chars) { return model.region.copy_text(chars.begin(), chars.size()); }
};

// A TensorProto, or a SparseTensorProto made dense. If a feature that it needs was left out, `tensor` stays
// absent and only `type` is set.
struct TensorFromFile {
  Bytes name;
  DType type = DType::undefined;
  Tensor tensor;
  // Set by the caller to let a large tensor's data stay in its file, which `stored` then says.
  bool may_wait = false;
  const Stored* stored = nullptr;
};
Status read_tensor(Source& source, Bytes message, TensorFromFile& result);
Status read_sparse_tensor(Source& source, Bytes message, TensorFromFile& result);

// A TypeProto. The element type stays undefined for a type that this runtime has no values of.
void read_type(Source& source, Bytes message, Port& port);

}  // namespace whittle
