// Reads dense and sparse tensors.
#include "graph/features.hpp"
#include "onnx/source.hpp"

namespace whittle {
namespace {

enum TensorField : uint8_t {
  kDims = tag_of(1, kVarint),
  kDataType = tag_of(2, kVarint),
  kFloatData = tag_of(4, kFixed32),
  kInt32Data = tag_of(5, kVarint),
  kStringData = tag_of(6),
  kInt64Data = tag_of(7, kVarint),
  kName = tag_of(8),
  kRawData = tag_of(9),
  kDoubleData = tag_of(10, kFixed64),
  kUint64Data = tag_of(11, kVarint),
  kDataLocation = tag_of(14, kVarint),
};
enum SparseField : uint8_t { kValues = tag_of(1), kIndices = tag_of(2), kDenseDims = tag_of(3, kVarint) };

constexpr bool kListedData = CC_KEPT(features, "listed_data");

// In bytes. A smaller tensor is taken from the in-memory copy of the file, where reading its neighbours has
// brought it in anyway.
constexpr size_t kLargeTensor = 4096;

Status read_dims(const Message& message, uint32_t tag, Shape& shape) {
  for (Fields field(message); field.next();) {
    while (field.take_number(tag)) shape.push(static_cast<int64_t>(field.value));
  }
  return shape.check();
}

Status allocate(Source& source, const Shape& shape, const TensorFromFile& result) {
  if (kFunctions && source.in_function) source.region.spend(shape.count() * size_of(result.type));
  TRY(source.region.check());
  if (result.stored == nullptr) return result.tensor->allocate(source.model.memory(), result.type, shape);
  new (result.tensor) Tensor(result.type, shape, nullptr);
  return {};
}

// The field that lists elements of this type when they are not raw.
TensorField list_of(DType type) {
  if (type == DType::f32 || type == DType::c64) return kFloatData;
  if (type == DType::f64 || type == DType::c128) return kDoubleData;
  if (type == DType::u32 || type == DType::u64) return kUint64Data;
  if (type == DType::string) return kStringData;
  return type == DType::i64 ? kInt64Data : kInt32Data;
}

// Reads elements from a typed list, such as int32_data. The low bytes of each number make one element.
Status read_listed(const Message& message, size_t size, Tensor& tensor) {
  Source& source = source_of(message);
  const DType type = tensor.type();
  const size_t step = size_of(type) / (type == DType::c64 || type == DType::c128 ? 2 : 1);
  size_t end = 0;
  const TensorField list = list_of(type);
  for (Fields field(message); field.next();) {
    while (field.take_number(list)) {
      uint64_t number = field.value;
      if (type == DType::boolean) number = static_cast<uint32_t>(number) != 0 ? 1 : 0;
      if (kStrings && type == DType::string)
        number = reinterpret_cast<uintptr_t>(
            source.region.make<String>(source.text(field.chars()), field.chars().size()));
      if (end < size) copy_bytes(tensor.data() + end, &number, step);
      end += step;
    }
  }
  REQUIRE(end == size, "its data has %zu bytes, but its shape needs %zu", end, size);
  return {};
}

Status read_dense(const Message& message, const char* name, TensorFromFile& result) {
  Source& source = source_of(message);
  Model& model = source.model;
  Tensor& tensor = *(result.tensor = model.keep(Tensor()));
  Bytes raw;
  bool external = false;
  size_t message_size = 0;
  int32_t type_number = 0;
  for (Fields field(message); field.next();) {
    if (field.tag == kRawData) raw = field.message.bytes;
    if (field.tag == kDataType) type_number = static_cast<int32_t>(field.value);
    if (field.tag == kDataLocation && static_cast<uint32_t>(field.value) <= 1)
      external = (field.value & 1) != 0;
    message_size += field.message.bytes.size() + 1;
  }
  const DType type = result.type = dtype_from_onnx(type_number);
  REQUIRE(type != DType::undefined, "unknown element type %d", type_number);
  if (!WHITTLE_FEATURE(model, "tensors", name)) return {};
  Shape shape;
  TRY(read_dims(message, kDims, shape));
  const size_t count = shape.count();
  // Every feature is asked for, so that one error lists all that are missing.
  bool readable = supports(model, {.element = type}, name);
  if (bits_in_file(type) < 8) readable &= WHITTLE_FEATURE(model, "narrow_types", name);
  if (external) {
    readable &= WHITTLE_FEATURE(model, "external_data", name);
  } else if (raw.empty() && count != 0) {
    readable &= WHITTLE_FEATURE(model, "listed_data", name);
  }
  if (!readable) return {};
  REQUIRE(!kStrings || type != DType::string || (raw.empty() && !external), "strings cannot be raw data");
  const size_t size = kNarrowTypes ? ceil_div(count * bits_in_file(type), 8) : count * size_of(type);

  // Set if the data is to be read straight from a file.
  const File* file = nullptr;
  size_t offset = 0;
  if (CC_KEPT(features, "external_data") && external) {
    TRY(find_external_data(message, size, file, offset));
  } else {
    // An element takes at least two bits of the file, so a false shape cannot claim much memory.
    REQUIRE(kListedData && raw.empty() ? count <= 4 * message_size : raw.size() == size,
            "its data has %zu bytes, but its shape needs %zu", raw.size(), size);
    if (raw.size() >= kLargeTensor) {
      file = source.file;
      offset = raw.begin() - source.origin.bytes.begin();
    }
  }
  if (file != nullptr && result.may_wait && type != DType::boolean && size >= kLargeTensor) {
    result.stored = source.region.make<Stored>(file, offset, size, &model.heap);
  }
  TRY(allocate(source, shape, result));
  if (result.stored != nullptr) return {};

  if (file != nullptr) {
    TRY(file->read(offset, tensor.data(), size));
  } else if (kListedData && raw.empty()) {
    TRY(read_listed(message, size, tensor));
  } else {
    source.fill(raw);
    copy_bytes(tensor.data(), raw.begin(), size);
  }
  if (kNarrowTypes) tensor.unpack();
  if (type == DType::boolean) {
    for (uint8_t& element : Span(tensor.data<uint8_t>(), size)) element = element != 0 ? 1 : 0;
  }
  return {};
}

int64_t sparse_index(const Tensor& indices, int64_t at) {
  if (indices.type() == DType::i8) return indices.data<int8_t>()[at];  // NOLINT(bugprone-signed-char-misuse)
  return indices.type() == DType::i16 ? indices.data<int16_t>()[at] : indices.index(at);
}

// `indices` holds either one flat index or one position for each value. With a null `dense`, they are only
// checked.
Status scatter(const Tensor& values, const Tensor& indices, const Shape& shape, char* dense) {
  const int64_t width = indices.rank() == 2 ? shape.rank() : 1;
  const DType type = indices.type();
  REQUIRE((type == DType::i64 || type == DType::i32 || type == DType::i16 || type == DType::i8) &&
              indices.count() == values.count() * width,
          "a sparse tensor's indices do not match its values");
  const size_t size = size_of(values.type());
  for (int64_t item = 0; item < values.count(); ++item) {
    int64_t offset = 0;
    for (int axis = 0; axis < width; ++axis) {
      const int64_t limit = indices.rank() == 2 ? shape[axis] : shape.count();
      const int64_t index = sparse_index(indices, item * width + axis);
      REQUIRE(index >= 0 && index < limit, "a sparse tensor's index is out of range");
      offset = offset * limit + index;
    }
    if (dense != nullptr) copy_bytes(dense + offset * size, values.data() + item * size, size);
  }
  return {};
}

// `result` holds the values of the SparseTensorProto on entry.
Status make_dense(const Message& message, const char* name, TensorFromFile& result) {
  Source& source = source_of(message);
  if (!WHITTLE_FEATURE(source.model, "sparse_tensors", name)) {
    result.tensor->reset();
    return {};
  }
  const Tensor values = *result.tensor;
  result.tensor->reset();
  TensorFromFile read;
  TRY(read_dense(message.child(kIndices), name, read));
  const Tensor indices = *read.tensor;
  read.tensor->reset();
  if (!values.present() || !indices.present()) return {};
  Shape shape;
  TRY(read_dims(message, kDenseDims, shape));
  // The indices are checked first, so that a bad tensor is refused before its dense form is allocated.
  TRY(scatter(values, indices, shape, nullptr));
  TRY(allocate(source, shape, result));
  zero_bytes(result.tensor->data(), result.tensor->bytes());
  return scatter(values, indices, shape, result.tensor->data());
}

[[gnu::noinline]] Message values_of(const Message& message, bool sparse) {
  return sparse ? message.child(kValues) : message;
}

}  // namespace

Bytes tensor_name(const Message& message, bool sparse) { return values_of(message, sparse).chars(kName); }

Status read_tensor(const Message& message, bool sparse, TensorFromFile& result) {
  const Message values = values_of(message, sparse);
  const char* name = values.text(kName);
  result.may_wait &= !sparse;
  Status status = read_dense(values, name, result);
  if (sparse && status.ok()) status = make_dense(message, name, result);
  return status.ok() ? status : status.within("tensor '%s': ", name);
}

}  // namespace whittle
