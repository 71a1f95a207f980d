// What the readers of a model's messages share. Field numbers in them are those of onnx.proto.
#pragma once

#include "onnx/reader.hpp"
#include "onnx/wire.hpp"

namespace whittle {

struct ExternalFolder;

struct Source : Wire {
  Model& model;
  const Origin& origin;
  // Set while a function's body is read. Its tensors are made anew for each call, so they count against the
  // region's allowance.
  bool in_function = false;
  // Made when the first external tensor is read.
  ExternalFolder* external = nullptr;
};

// A TensorProto, or a SparseTensorProto made dense. If a feature that it needs was left out, `tensor` stays
// absent and only `type` is set.
struct TensorFromFile {
  DType type = DType::undefined;
  Tensor tensor;
  // Set by the caller to let a large tensor's data stay in its file for now. If it does, `stored` says where.
  bool may_wait = false;
  const Stored* stored = nullptr;
};
Bytes tensor_name(Source& source, const Message& message, bool sparse);
Status read_tensor(Source& source, const Message& message, bool sparse, TensorFromFile& result);

// Finds the `size` bytes of a TensorProto whose data is in another file.
Status find_external_data(Source& source, const Message& tensor, size_t size, const File*& file,
                          size_t& offset);

// Fills in Model::metadata.
void read_metadata(Source& source, const Message& model, const Message& graph);

// A TypeProto. The element type stays undefined for a type that this runtime has no values of.
void read_type(Source& source, Message message, Port& port);

// Reads an AttributeProto's value. If the value is a graph, `attribute` only gets its kind, and `graph` is
// set for the caller to read. `refused` is set if this package cannot read the value.
Status read_attribute_value(Source& source, const Message& message, Attribute& attribute, Message& graph,
                            bool& refused);

}  // namespace whittle
