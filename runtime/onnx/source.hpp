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

inline Source& source_of(const Message& message) { return static_cast<Source&>(*message.wire); }

// A TensorProto, or a SparseTensorProto made dense.
struct TensorFromFile {
  // The model owns it. If a feature that it needs was left out, it is absent, and only `type` is known.
  Tensor* tensor = nullptr;
  DType type = DType::undefined;
  // Set by the caller to let a large tensor's data stay in its file for now. If it does, `stored` says where.
  bool may_wait = false;
  const Stored* stored = nullptr;
};
Bytes tensor_name(const Message& message, bool sparse);
Status read_tensor(const Message& message, bool sparse, TensorFromFile& result);

// Finds the `size` bytes of a TensorProto whose data is in another file.
Status find_external_data(const Message& tensor, size_t size, const File*& file, size_t& offset);

// Fills in Model::metadata.
void read_metadata(const Message& model, const Message& graph);

// Overwrites `port` with the TypeProto that is this field of `parent`. The element type stays undefined for a
// type that this runtime has no values of.
void read_type(const Message& parent, uint32_t tag, const char* name, Port& port);

// Reads an AttributeProto's value. If the value is a graph, `attribute` only gets its kind, and the caller
// reads the field kAttributeGraph. `refused` is set if this package cannot read the value.
inline constexpr uint8_t kAttributeGraph = tag_of(6);
Status read_attribute_value(const Message& message, Attribute& attribute, bool& refused);

}  // namespace whittle
