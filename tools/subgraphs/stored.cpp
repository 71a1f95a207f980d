#include "subgraphs/stored.hpp"

#include <algorithm>
#include <optional>
#include <protozero/pbf_writer.hpp>

#include "model/value_proto.hpp"
#include "model/wire.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"
#include "values/element_type.hpp"

namespace tools::subgraphs {
namespace {

constexpr size_t kRuns = 16;

std::pair<std::string, std::string> read_entry(wire::Reader entry) {
  std::pair<std::string, std::string> pair;
  while (entry.next()) {
    switch (entry.tag_and_type()) {
      case wire::bytes(1): pair.first = entry.get_string(); break;
      case wire::bytes(2): pair.second = entry.get_string(); break;
      default: entry.skip();
    }
  }
  return pair;
}

fs::path inside(const fs::path& folder, const fs::path& location) {
  if (location.is_absolute() || std::ranges::find(location, "..") != location.end()) {
    fail("external data must lie in the model's folder, and '{}' does not", printable(location.string()));
  }
  return folder / location;
}

}  // namespace

size_t byte_count(whittle_type type, const Shape& shape) {
  const auto bits = static_cast<size_t>(type == WHITTLE_STRING ? 64 : element_type(type).bits);
  return ((element_count(shape) * bits) + 7) / 8;
}

Stored::Stored(std::string_view proto, const fs::path& folder) : proto_(proto) {
  const TensorOutline outline = outline_tensor_proto(proto);
  outline_ = {element_type_numbered(outline.type).type, outline.shape};
  for (wire::Reader message = wire::reader(proto); message.next();) {
    if (message.tag_and_type() == wire::bytes(kRawData)) {
      raw_ = wire::view(message);
    } else if (message.tag_and_type() == wire::bytes(kExternalData) && outline.external) {
      const auto [key, value] = read_entry(message.get_message());
      if (key == "location") external_ = inside(folder, value);
      if (key == "offset") offset_ = parse_number<size_t>(value).value_or(SIZE_MAX);
    } else {
      message.skip();
    }
  }
}

Stored::Stored(Tensor tensor) : outline_(std::move(tensor)) {}

Tensor Stored::read() const {
  if (proto_.empty()) return outline_;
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
  std::string proto;
  protozero::pbf_writer writer(proto);
  for (const int64_t dim : shape) writer.add_int64(kDims, dim);
  writer.add_int32(kDataType, type());
  writer.add_bytes(kRawData, raw);
  return parse_tensor_proto(proto);
}

}  // namespace tools::subgraphs
