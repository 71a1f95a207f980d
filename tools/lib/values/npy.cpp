// xtensor reads npy files too, but only with a type known at compile time, in native byte order and without
// strings.
#include "values/npy.hpp"

#include <algorithm>
#include <cstring>

#include "support/error.hpp"
#include "support/text.hpp"
#include "values/element_type.hpp"
#include "values/unicode.hpp"

namespace tools {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

struct Header {
  char byte_order = '|';
  char kind = 0;
  size_t element_size = 0;
  bool fortran_order = false;
  Shape shape;
};

std::string_view take(std::string_view& bytes, size_t count) {
  if (bytes.size() < count) fail("the array is cut short");
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

std::string_view without_spaces(std::string_view text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  return text;
}

// The header is a Python dictionary. Returns what follows a key.
std::string_view after_key(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(fmt::format("'{}'", key)));
  if (colon == std::string_view::npos) fail("the array's header has no '{}'", key);
  return without_spaces(header.substr(colon + 1));
}

Shape parse_shape(std::string_view text) {
  const size_t end = text.find(')');
  if (!text.starts_with('(') || end == std::string_view::npos) fail("the array's shape is not a tuple");
  Shape shape;
  for (const std::string& part : split(text.substr(1, end - 1), ',')) {
    if (without_spaces(part).empty()) continue;
    std::string_view digits = without_spaces(part);
    if (digits.ends_with('L')) digits.remove_suffix(1);  // as Python 2 wrote them
    const std::optional<int64_t> dim = parse_number<int64_t>(digits);
    if (!dim) fail("the array's shape has a bad dimension, '{}'", printable(part));
    shape.push_back(*dim);
  }
  return shape;
}

Header take_header(std::string_view& bytes) {
  if (!is_npy(bytes)) fail("it is not a numpy array");
  take(bytes, kMagic.size());
  const int version = static_cast<unsigned char>(take(bytes, 2)[0]);
  if (version < 1 || version > 3) fail("version {} of the npy format is not supported", version);
  const std::string_view length_bytes = take(bytes, version == 1 ? 2 : 4);
  uint32_t length = 0;
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  std::string text(take(bytes, length));
  std::ranges::replace(text, '"', '\'');
  std::ranges::replace_if(text, [](char c) { return c == '\t' || c == '\r' || c == '\n'; }, ' ');

  std::string_view descr = after_key(text, "descr");
  if (!descr.starts_with('\'')) fail("structured arrays are not supported");
  descr = descr.substr(1, descr.find('\'', 1) - 1);
  if (descr == "|O") fail("it holds pickled Python objects; save strings with array.astype(str)");
  const std::optional<uint32_t> size =
      descr.size() > 2 ? parse_number<uint32_t>(descr.substr(2)) : std::nullopt;
  if (!size) fail("the numpy type '{}' is not supported", printable(descr));
  return {descr[0], descr[1], size_t{*size} * (descr[1] == 'U' ? 4 : 1),
          after_key(text, "fortran_order").starts_with("True"), parse_shape(after_key(text, "shape"))};
}

whittle_type type_of(const Header& header) {
  if (header.kind == 'U' || header.kind == 'S') return WHITTLE_STRING;
  const std::string code = fmt::format("{}{}", header.kind, header.element_size);
  if (const ElementType* type = element_type_from_numpy(code)) return type->type;
  if (code == "V1" || code == "V2" || code == "f1") return WHITTLE_UNDEFINED;
  fail("the numpy type '{}' is not supported", printable(code));
}

void swap_bytes(std::string& data, const Header& header) {
  size_t unit = header.element_size;
  if (header.kind == 'c') unit /= 2;
  if (header.kind == 'U') unit = 4;
  if (header.kind == 'S') return;
  for (size_t at = 0; at < data.size(); at += unit) std::reverse(&data[at], &data[at + unit]);
}

std::string to_row_major(const std::string& data, const Header& header) {
  const size_t rank = header.shape.size();
  std::vector<size_t> strides(rank, header.element_size);
  for (size_t axis = 1; axis < rank; ++axis) strides[axis] = strides[axis - 1] * header.shape[axis - 1];
  std::string result;
  result.reserve(data.size());
  Shape position(rank, 0);
  size_t source = 0;
  while (result.size() < data.size()) {
    result.append(data, source, header.element_size);
    for (size_t axis = rank; axis-- > 0;) {
      source += strides[axis];
      if (++position[axis] < header.shape[axis]) break;
      source -= strides[axis] * header.shape[axis];
      position[axis] = 0;
    }
  }
  return result;
}

std::string decode_string(std::string_view padded, char kind) {
  std::string text(padded);
  if (kind == 'U') {
    std::u32string characters(padded.size() / 4, 0);
    std::memcpy(characters.data(), padded.data(), padded.size());
    text = to_utf8(characters);
  }
  text.erase(text.find_last_not_of('\0') + 1);
  return text;
}

struct Encoded {
  std::string descr;
  std::string data;
};

// As numpy's str if every string is UTF-8, else as its bytes.
Encoded encode_strings(const std::vector<std::string>& strings) {
  std::vector<std::string> wide;
  for (const std::string& text : strings) {
    const std::optional<std::u32string> characters = from_utf8(text);
    if (!characters) break;
    wide.emplace_back(reinterpret_cast<const char*>(characters->data()), characters->size() * 4);
  }
  const bool unicode = wide.size() == strings.size();
  const std::vector<std::string>& elements = unicode ? wide : strings;
  size_t width = unicode ? 4 : 1;
  for (const std::string& element : elements) width = std::max(width, element.size());
  Encoded encoded{unicode ? fmt::format("<U{}", width / 4) : fmt::format("|S{}", width), ""};
  for (const std::string& element : elements)
    encoded.data.append(element).append(width - element.size(), '\0');
  return encoded;
}

std::string header_bytes(const std::string& descr, const Shape& shape) {
  std::string dims;
  for (const int64_t dim : shape) dims += fmt::format("{},", dim);
  std::string text = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({})}}", descr, dims);
  constexpr size_t kAlignment = 64;
  const size_t used = kMagic.size() + 4 + text.size() + 1;
  text.append((kAlignment - (used % kAlignment)) % kAlignment, ' ').push_back('\n');
  const std::string version_and_length = {1, 0, static_cast<char>(text.size() & 0xff),
                                          static_cast<char>(text.size() >> 8)};
  return std::string(kMagic) + version_and_length + text;
}

}  // namespace

bool is_npy(std::string_view bytes) { return bytes.starts_with(kMagic); }

Tensor parse_npy(std::string_view bytes) {
  const Header header = take_header(bytes);
  Tensor tensor{type_of(header), header.shape};
  const size_t count = element_count(header.shape);
  if (count > bytes.size() / std::max<size_t>(header.element_size, 1)) fail("the array is cut short");
  std::string data(bytes.substr(0, count * header.element_size));
  if (header.byte_order == '>') swap_bytes(data, header);
  if (header.fortran_order) data = to_row_major(data, header);
  if (tensor.type != WHITTLE_STRING) {
    tensor.bytes = std::move(data);
    return tensor;
  }
  for (size_t i = 0; i < count; ++i) {
    const std::string_view padded =
        std::string_view(data).substr(i * header.element_size, header.element_size);
    tensor.strings.push_back(decode_string(padded, header.kind));
  }
  return tensor;
}

std::string npy_bytes(const Tensor& tensor) {
  if (tensor.type == WHITTLE_STRING) {
    const Encoded encoded = encode_strings(tensor.strings);
    return header_bytes(encoded.descr, tensor.shape) + encoded.data;
  }
  const ElementType& type = element_type(tensor.type);
  const std::string descr =
      type.numpy.empty() ? fmt::format("|V{}", type.size()) : fmt::format("<{}", type.numpy);
  return header_bytes(descr, tensor.shape) + tensor.bytes;
}

}  // namespace tools
