#include "model/wire.hpp"

#include <protozero/varint.hpp>

namespace tools::wire {
namespace {

// Protobuf's own limit.
constexpr int kDeepestGroup = 100;

uint64_t take_varint(std::string_view& rest) {
  const char* next = rest.data();
  const uint64_t number = protozero::decode_varint(&next, rest.data() + rest.size());
  rest.remove_prefix(static_cast<size_t>(next - rest.data()));
  return number;
}

std::string_view take_bytes(std::string_view& rest, uint64_t size) {
  if (size > rest.size()) throw protozero::end_of_buffer_exception();
  const std::string_view bytes = rest.substr(0, size);
  rest.remove_prefix(size);
  return bytes;
}

// A group counts as one field. `depth` is the number of groups that are open.
Field take_field(std::string_view& rest, int depth) {
  const std::string_view start = rest;
  const auto tag = static_cast<uint32_t>(take_varint(rest));
  Field field{tag >> 3, static_cast<Type>(tag & 7)};
  if (field.number == 0 || depth > kDeepestGroup) throw protozero::invalid_tag_exception();
  if (field.type == Type::kVarint) {
    field.varint = take_varint(rest);
  } else if (field.type == Type::kBytes) {
    const uint64_t size = take_varint(rest);
    field.bytes = take_bytes(rest, size);
  } else if (field.type == Type::kFixed32 || field.type == Type::kFixed64) {
    field.bytes = take_bytes(rest, field.type == Type::kFixed32 ? 4 : 8);
  } else if (field.type == Type::kGroupStart) {
    Field inner;
    while (inner.type != Type::kGroupEnd) inner = take_field(rest, depth + 1);
    if (inner.number != field.number) throw protozero::invalid_tag_exception();
  } else if (field.type != Type::kGroupEnd || depth == 0) {
    throw protozero::unknown_pbf_wire_type_exception();
  }
  field.encoded = start.substr(0, start.size() - rest.size());
  return field;
}

}  // namespace

void Field::for_each_integer(const std::function<void(uint64_t)>& visit) const {
  if (type == Type::kVarint) visit(varint);
  for (std::string_view rest = bytes; type == Type::kBytes && !rest.empty();) visit(take_varint(rest));
}

std::string_view Field::fixed_numbers(Type element) const {
  if (type != element && type != Type::kBytes) return {};
  if (bytes.size() % (element == Type::kFixed32 ? 4 : 8) != 0) throw protozero::invalid_length_exception();
  return bytes;
}

void Message::for_each(const std::function<void(const Field&)>& visit) const {
  for (std::string_view rest : parts_) {
    while (!rest.empty()) visit(take_field(rest, 0));
  }
}

std::string Message::bytes() const {
  std::string joined;
  for (const std::string_view part : parts_) joined += part;
  return joined;
}

Message Message::child(uint32_t number) const {
  Message merged;
  merged.parts_ = texts(number);
  return merged;
}

std::vector<Message> Message::children(uint32_t number) const {
  std::vector<Message> found;
  for (const std::string_view bytes : texts(number)) found.emplace_back(bytes);
  return found;
}

std::string_view Message::text(uint32_t number) const {
  const std::vector<std::string_view> found = texts(number);
  return found.empty() ? std::string_view() : found.back();
}

std::vector<std::string_view> Message::texts(uint32_t number) const {
  std::vector<std::string_view> found;
  for_each([&](const Field& field) {
    if (field.is(number, Type::kBytes)) found.push_back(field.bytes);
  });
  return found;
}

std::optional<int64_t> Message::integer(uint32_t number) const {
  std::optional<int64_t> last;
  for_each([&](const Field& field) {
    if (field.is(number, Type::kVarint)) last = static_cast<int64_t>(field.varint);
  });
  return last;
}

std::vector<int64_t> Message::integers(uint32_t number) const {
  std::vector<int64_t> found;
  for_each([&](const Field& field) {
    if (field.number != number) return;
    field.for_each_integer([&](uint64_t bits) { found.push_back(static_cast<int64_t>(bits)); });
  });
  return found;
}

}  // namespace tools::wire
