#include "mutator/message.hpp"

#include <algorithm>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

namespace fuzz {
namespace {

using protozero::pbf_wire_type;

constexpr int kDeepest = 300;

Kind kind_of(Kind parent, uint32_t number) {
  using enum Kind;
  struct Rule {
    Kind parent;
    uint32_t number;
    Kind child;
  };
  constexpr Rule kSchema[] = {{kModel, 7, kGraph},
                              {kModel, 8, kOpset},
                              {kModel, 25, kFunction},
                              {kFunction, 7, kNode},
                              {kFunction, 9, kOpset},
                              {kFunction, 11, kAttribute},
                              {kGraph, 1, kNode},
                              {kGraph, 5, kTensor},
                              {kGraph, 11, kValueInfo},
                              {kGraph, 12, kValueInfo},
                              {kGraph, 13, kValueInfo},
                              {kGraph, 15, kSparseTensor},
                              {kNode, 5, kAttribute},
                              {kAttribute, 5, kTensor},
                              {kAttribute, 6, kGraph},
                              {kAttribute, 14, kType},
                              {kAttribute, 22, kSparseTensor},
                              {kSparseTensor, 1, kTensor},
                              {kSparseTensor, 2, kTensor},
                              {kValueInfo, 2, kType},
                              {kType, 1, kTensorType},
                              {kType, 4, kContainerType},
                              {kType, 9, kContainerType},
                              {kContainerType, 1, kType},
                              {kTensorType, 2, kShape},
                              {kShape, 1, kDimension}};
  for (const Rule& rule : kSchema) {
    if (rule.parent == parent && rule.number == number) return rule.child;
  }
  return kNone;
}

void parse(protozero::pbf_reader reader, Field& message, int depth) {
  while (reader.next()) {
    Field& field = message.fields.emplace_back(Field{reader.tag(), reader.wire_type()});
    if (field.wire_type == pbf_wire_type::varint) {
      field.value = reader.get_uint64();
    } else if (field.wire_type == pbf_wire_type::fixed32) {
      field.value = reader.get_fixed32();
    } else if (field.wire_type == pbf_wire_type::fixed64) {
      field.value = reader.get_fixed64();
    } else if (const Kind kind = kind_of(message.kind, field.number);
               kind != Kind::kNone && depth < kDeepest) {
      field.kind = kind;
      parse(reader.get_message(), field, depth + 1);
    } else {
      field.bytes = reader.get_bytes();
    }
  }
}

}  // namespace

Field* Field::find(uint32_t wanted) {
  const auto found = std::ranges::find(fields, wanted, &Field::number);
  return found == fields.end() ? nullptr : &*found;
}

std::optional<Field> parse_model(std::string_view bytes) {
  Field model{.kind = Kind::kModel};
  try {
    parse({bytes.data(), bytes.size()}, model, 0);
  } catch (const protozero::exception&) {
    return std::nullopt;
  }
  return model;
}

std::string serialize(const Field& message) {
  std::string bytes;
  protozero::pbf_writer writer(bytes);
  for (const Field& field : message.fields) {
    switch (field.wire_type) {
      case pbf_wire_type::varint: writer.add_uint64(field.number, field.value); break;
      case pbf_wire_type::fixed32:
        writer.add_fixed32(field.number, static_cast<uint32_t>(field.value));
        break;
      case pbf_wire_type::fixed64: writer.add_fixed64(field.number, field.value); break;
      default: writer.add_bytes(field.number, field.kind == Kind::kNone ? field.bytes : serialize(field));
    }
  }
  return bytes;
}

}  // namespace fuzz
