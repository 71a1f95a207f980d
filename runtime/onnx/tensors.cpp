// Reads tensors and types.
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "graph/features.hpp"
#include "onnx/source.hpp"

namespace whittle {
namespace {

enum TensorField : uint8_t {
  kDims = 1,
  kDataType = 2,
  kFloatData = 4,
  kInt32Data = 5,
  kStringData = 6,
  kInt64Data = 7,
  kName = 8,
  kRawData = 9,
  kDoubleData = 10,
  kUint64Data = 11,
  kExternalData = 13,
  kDataLocation = 14,
};

// In bytes. A smaller one is copied from the mapping, whose pages around it are resident anyway.
constexpr size_t kLargeTensor = 4096;

// In the file, where sub-byte elements are packed.
size_t bits_of(DType type) {
  if (type == DType::u4 || type == DType::i4 || type == DType::f4e2m1) return 4;
  return type == DType::u2 || type == DType::i2 ? 2 : 8 * size_of(type);
}

// Backwards, so that it works in place.
void unpack(Tensor& tensor, size_t bits) {
  auto* bytes = tensor.data<uint8_t>();
  for (size_t index = tensor.count(); index-- > 0;) {
    bytes[index] = bytes[index * bits / 8] >> (index * bits % 8) & ((1U << bits) - 1);
  }
}

// Judged by the name alone: in a Hugging Face cache the files themselves are links to other folders.
bool stays_in_folder(const char* path) {
  if (*path == '\0' || *path == '/') return false;
  for (const char* part = path; part != nullptr; part = std::strchr(part, '/')) {
    part += *part == '/' ? 1 : 0;
    if (part[0] == '.' && part[1] == '.' && (part[2] == '/' || part[2] == '\0')) return false;
  }
  return true;
}

// Allocates no record, so that no file is open when a load is abandoned.
Status read_from_file(Source& source, const Stored* where, const File& file, const Shape& shape, size_t size,
                      TensorFromFile& result) {
  if (result.may_wait && result.type == DType::f32 && size >= kLargeTensor) {
    result.tensor = Tensor(result.type, shape, nullptr);
    result.stored = where;
    return {};
  }
  TRY(result.tensor.allocate(source.model.memory(), result.type, shape));
  return file.read(where->offset, result.tensor.data(), size);
}

Status read_external(Source& source, Bytes message, const Shape& shape, size_t size, TensorFromFile& result) {
  const char* location = "";
  size_t offset = 0;
  size_t length = size;
  for (Fields field = source.fields(message); field.next();) {
    if (field.number != kExternalData) continue;
    const Bytes key = source.find(field.bytes, 1);
    const char* value = source.text(source.find(field.bytes, 2));
    if (spells(key, "location")) location = value;
    if (spells(key, "offset")) offset = std::strtoull(value, nullptr, 10);
    if (spells(key, "length")) length = std::strtoull(value, nullptr, 10);
  }
  REQUIRE(stays_in_folder(location), "its data file '%s' is not inside the model's folder", location);
  REQUIRE(length == size, "its data has %zu bytes, but its shape needs %zu", length, size);
  if (source.folder == nullptr) {
    return fail(Code::invalid_argument, "its data is in '%s': give that file's folder as the option data_dir",
                location);
  }
  char path[PATH_MAX];
  REQUIRE(std::snprintf(path, sizeof(path), "%s/%s", source.folder, location) < PATH_MAX,
          "its data file's name is too long");
  Region& region = source.model.region;
  const auto* where =
      region.make<Stored>(nullptr, region.copy_text(path, std::strlen(path)), offset, &source.model.heap);
  File file;
  TRY(file.open(path));
  REQUIRE(offset <= file.size() && size <= file.size() - offset, "its data file '%s' is cut short", path);
  return read_from_file(source, where, file, shape, size, result);
}

// Data in the typed fields, where each number gives the low bytes of one element.
Status read_listed(Source& source, Bytes message, size_t size, Tensor& tensor) {
  const DType type = tensor.type();
  const size_t step = size_of(type) / (type == DType::c64 || type == DType::c128 ? 2 : 1);
  size_t end = 0;
  const auto take = [&](uint64_t number) {
    if (end < size) copy_bytes(tensor.data() + end, &number, step);
    end += step;
  };
  for (Fields field = source.fields(message); field.next();) {
    if (type == DType::string) {
      if (field.number != kStringData) continue;
      take(reinterpret_cast<uintptr_t>(
          source.model.region.make<String>(source.text(field.bytes), field.bytes.size())));
    } else if (field.number == kFloatData || field.number == kDoubleData) {
      field.numbers(field.number == kFloatData ? Fields::kFixed32 : Fields::kFixed64, take);
    } else if (field.number == kInt32Data || field.number == kInt64Data || field.number == kUint64Data) {
      field.numbers(Fields::kVarint, take);
    }
  }
  REQUIRE(end == size, "its data has %zu bytes, but its shape needs %zu", end, size);
  return {};
}

Status read_data(Source& source, Bytes message, TensorFromFile& result) {
  Shape shape;
  Bytes raw;
  bool external = false;
  int64_t type_number = 0;
  for (Fields field = source.fields(message); field.next();) {
    if (field.number == kDims)
      field.numbers(Fields::kVarint, [&](uint64_t dim) { shape.push(static_cast<int64_t>(dim)); });
    if (field.number == kDataType) type_number = static_cast<int64_t>(field.value);
    if (field.number == kName) result.name = field.bytes;
    if (field.number == kRawData) raw = field.bytes;
    if (field.number == kDataLocation) external = field.value == 1;
  }
  const DType type = result.type = dtype_from_onnx(type_number);
  REQUIRE(type != DType::undefined, "unknown element type %d", static_cast<int>(type_number));
  REQUIRE(type != DType::string || (raw.empty() && !external), "strings cannot be raw data");
  TRY(shape.check());
  const size_t bits = bits_of(type);
  const size_t size = ceil_div(shape.count() * bits, 8);
  Tensor& tensor = result.tensor;

  if (external) {
    if (!WHITTLE_FEATURE(source.model, "external_data", source.text(result.name))) return {};
    TRY(read_external(source, message, shape, size, result));
  } else {
    // An element takes at least two bits of the file, so a false shape cannot claim much memory.
    REQUIRE(raw.empty() ? static_cast<size_t>(shape.count()) <= 4 * message.size() : raw.size() == size,
            "its data has %zu bytes, but its shape needs %zu", raw.size(), size);
    if (source.file != nullptr && raw.size() >= kLargeTensor) {
      const auto* where = source.model.region.make<Stored>(
          source.file, nullptr, static_cast<size_t>(raw.begin() - source.bytes.begin()), &source.model.heap);
      TRY(read_from_file(source, where, *source.file, shape, size, result));
    } else {
      TRY(tensor.allocate(source.model.memory(), type, shape));
      copy_bytes(tensor.data(), raw.begin(), raw.size());
      if (raw.empty()) TRY(read_listed(source, message, size, tensor));
    }
  }
  if (bits < 8) unpack(tensor, bits);
  if (type == DType::boolean) {
    for (uint8_t& element : Span(tensor.data<uint8_t>(), size)) element = element != 0 ? 1 : 0;
  }
  return {};
}

// `indices` holds either one flat index or one position for each value.
Status scatter(const Tensor& values, const Tensor& indices, Tensor& dense) {
  const int64_t width = indices.rank() == 2 ? dense.rank() : 1;
  REQUIRE(indices.type() == DType::i64 && indices.count() == values.count() * width,
          "a sparse tensor's indices do not match its values");
  const size_t size = size_of(dense.type());
  zero_bytes(dense.data(), dense.bytes());
  for (int64_t item = 0; item < values.count(); ++item) {
    int64_t offset = 0;
    for (int axis = 0; axis < width; ++axis) {
      const int64_t limit = indices.rank() == 2 ? dense.dim(axis) : dense.count();
      const int64_t index = indices.index(item * width + axis);
      REQUIRE(index >= 0 && index < limit, "a sparse tensor's index is out of range");
      offset = offset * limit + index;
    }
    copy_bytes(dense.data() + offset * size, values.data() + item * size, size);
  }
  return {};
}

void read_shape(Source& source, Bytes message, Port& port) {
  for (Fields dim = source.fields(message); dim.next();) {
    int64_t size = -1;
    for (Fields field = source.fields(dim.bytes); field.next();) {
      if (field.number == 1) size = max(static_cast<int64_t>(field.value), -1);
    }
    port.dims.push(source.model.region, size);
    port.dim_names.push(source.model.region, source.text(source.find(dim.bytes, 2)));
  }
  port.rank = static_cast<int>(port.dims.size());
}

}  // namespace

Status read_tensor(Source& source, Bytes message, TensorFromFile& result) {
  const Status status = read_data(source, message, result);
  return status.ok() ? status : status.within("tensor '%s': ", source.text(result.name));
}

Status read_sparse_tensor(Source& source, Bytes message, TensorFromFile& result) {
  TRY(read_tensor(source, source.find(message, 1), result));
  const Tensor values = result.tensor;
  result.tensor.reset();
  if (!WHITTLE_FEATURE(source.model, "sparse_tensors", source.text(result.name))) return {};
  TensorFromFile indices;
  TRY(read_tensor(source, source.find(message, 2), indices));
  if (!values.present() || !indices.tensor.present()) return {};
  Shape shape;
  for (Fields field = source.fields(message); field.next();) {
    if (field.number == 3)
      field.numbers(Fields::kVarint, [&](uint64_t dim) { shape.push(static_cast<int64_t>(dim)); });
  }
  TRY(result.tensor.allocate(source.model.memory(), result.type, shape));
  return scatter(values, indices.tensor, result.tensor);
}

void read_type(Source& source, Bytes message, Port& port) {
  enum : uint8_t { kTensor = 1, kSequence = 4, kOptional = 9 };
  if (const Bytes optional = source.find(message, kOptional); !optional.empty()) {
    port.type.optional = true;
    message = source.find(optional, 1);
  }
  if (const Bytes sequence = source.find(message, kSequence); !sequence.empty()) {
    port.type.sequence = true;
    message = source.find(sequence, 1);
  }
  for (Fields field = source.fields(source.find(message, kTensor)); field.next();) {
    if (field.number == 1) port.type.element = dtype_from_onnx(static_cast<int64_t>(field.value));
    if (field.number == 2) read_shape(source, field.bytes, port);
  }
}

}  // namespace whittle
