// Numbers are 64 bits in native order. Texts and lists start with their length.
#include "runner/value_file.hpp"

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <system_error>

namespace tools {
namespace {

// Windows would take plain characters to be in its code page.
std::filesystem::path path_of(const std::string& file) { return std::u8string(file.begin(), file.end()); }

void put(std::ostream& stream, uint64_t number) {
  stream.write(reinterpret_cast<const char*>(&number), sizeof number);
}

void put(std::ostream& stream, const std::string& text) {
  put(stream, text.size());
  stream << text;
}

uint64_t get_number(std::istream& stream) {
  uint64_t number = 0;
  stream.read(reinterpret_cast<char*>(&number), sizeof number);
  return stream ? number : 0;
}

std::string get_text(std::istream& stream) {
  std::string text(get_number(stream), '\0');
  stream.read(text.data(), std::ssize(text));
  return text;
}

void put(std::ostream& stream, const Tensor& tensor) {
  put(stream, tensor.type);
  put(stream, tensor.shape.size());
  for (const int64_t dim : tensor.shape) put(stream, static_cast<uint64_t>(dim));
  put(stream, tensor.bytes);
  put(stream, tensor.strings.size());
  for (const std::string& text : tensor.strings) put(stream, text);
}

Tensor get_tensor(std::istream& stream) {
  Tensor tensor{static_cast<whittle_type>(get_number(stream))};
  tensor.shape.resize(get_number(stream));
  for (int64_t& dim : tensor.shape) dim = static_cast<int64_t>(get_number(stream));
  tensor.bytes = get_text(stream);
  tensor.strings.resize(get_number(stream));
  for (std::string& text : tensor.strings) text = get_text(stream);
  return tensor;
}

}  // namespace

void save_values(const std::string& file, const Values& values) {
  std::ofstream stream(path_of(file), std::ios::binary);
  put(stream, values.size());
  for (const Value& value : values) {
    put(stream, value.name);
    put(stream, static_cast<uint64_t>(value.kind));
    put(stream, value.type);
    put(stream, value.tensors.size());
    for (const Tensor& tensor : value.tensors) put(stream, tensor);
  }
  stream.close();
  if (!stream) throw std::system_error(errno, std::generic_category(), "cannot write " + file);
}

Values load_values(const std::string& file) {
  std::ifstream stream(path_of(file), std::ios::binary);
  Values values(get_number(stream));
  for (Value& value : values) {
    value.name = get_text(stream);
    value.kind = static_cast<ValueKind>(get_number(stream));
    value.type = static_cast<whittle_type>(get_number(stream));
    value.tensors.resize(get_number(stream));
    for (Tensor& tensor : value.tensors) tensor = get_tensor(stream);
  }
  if (!stream) throw std::runtime_error("cannot read " + file);
  return values;
}

}  // namespace tools
