#include "subgraphs/stored.hpp"

#include <algorithm>
#include <optional>

#include "model/external.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "values/element_type.hpp"

namespace tools::subgraphs {
namespace {

constexpr size_t kRuns = 16;
constexpr size_t kMostDenseElements = size_t{1} << 28;

}  // namespace

Stored::Stored(const wire::Message& proto, const fs::path& model)
    : proto_(proto), raw_(proto.text(kRawData)) {
  const TensorOutline outline = outline_tensor_proto(proto);
  outline_ = {element_type_numbered(outline.type).type, outline.shape};
  if (!outline.external) return;
  const ExternalData data = read_external_data(proto, byte_count(type(), shape()));
  external_ = external_file(model, data.location);
  offset_ = data.offset;
}

Stored::Stored(Tensor tensor) : outline_(std::move(tensor)) {}

Tensor Stored::read() const {
  if (!proto_.present()) return outline_;
  return external_.empty() ? parse_tensor_proto(proto_) : from_raw(shape(), 1, byte_count(type(), shape()));
}

Tensor Stored::sample(size_t count) const {
  if (element_count(shape()) <= count || (raw_.empty() && external_.empty())) return read();
  const auto run = static_cast<int64_t>(count / kRuns / 8 * 8);
  return from_raw({kRuns, run}, kRuns, byte_count(type(), {run}));
}

Tensor Stored::from_raw(const Shape& shape, size_t runs, size_t run_bytes) const {
  std::optional<MappedFile> file;
  const std::string_view all = external_.empty() ? raw_ : file.emplace(external_).bytes();
  const size_t size = byte_count(type(), outline_.shape);
  if (offset_ > all.size() || all.size() - offset_ < size) fail("the data of a tensor is cut short");
  std::string raw;
  for (size_t run = 0; run < runs; ++run)
    raw += all.substr(offset_ + (size / runs / 16 * 16 * run), run_bytes);
  return from_raw_data(type(), shape, std::move(raw));
}

Stored from_sparse(const proto::SparseTensor& sparse, const fs::path& model) {
  const Tensor values = Stored(sparse.values, model).read();
  const Tensor indices = Stored(sparse.indices, model).read();
  Tensor dense{values.type, sparse.shape};
  const size_t count = element_count(dense.shape);
  if (count > kMostDenseElements) fail("a sparse tensor has over {} elements", kMostDenseElements);
  const size_t size = element_type(dense.type).size();
  dense.bytes.resize(count * size);
  if (dense.type == WHITTLE_STRING) dense.strings.resize(count);
  // Each value has either one flat index, or one for each axis.
  const Shape limits = indices.shape.size() == 2 ? dense.shape : Shape{static_cast<int64_t>(count)};
  const size_t items = element_count(values.shape);
  if (!element_type(indices.type).is_integer() || number_count(indices) != items * limits.size())
    fail("a sparse tensor's indices do not match its values");
  for (size_t item = 0; item < items; ++item) {
    size_t place = 0;
    for (size_t axis = 0; axis < limits.size(); ++axis) {
      const long double index = number_at(indices, (item * limits.size()) + axis);
      if (index < 0 || index >= limits[axis]) fail("a sparse tensor's index is out of range");
      place = (place * static_cast<size_t>(limits[axis])) + static_cast<size_t>(index);
    }
    dense.bytes.replace(place * size, size, values.bytes, item * size, size);
    if (dense.type == WHITTLE_STRING) dense.strings[place] = values.strings[item];
  }
  return Stored(std::move(dense));
}

}  // namespace tools::subgraphs
