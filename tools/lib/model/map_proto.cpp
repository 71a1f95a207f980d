#include "model/map_proto.hpp"

#include <protozero/pbf_writer.hpp>

#include "model/value_proto.hpp"
#include "support/error.hpp"
#include "values/element_type.hpp"
#include "values/maps.hpp"

namespace tools {
namespace {

using wire::Message;
using Writer = protozero::pbf_writer;

enum MapField : uint8_t { kKeyType = 2, kIntegerKeys = 3, kStringKeys = 4, kMapValues = 5 };
constexpr uint32_t kMapsOfSequence = 6;
// What a SequenceProto holds.
constexpr int32_t kOfTensors = 1;
constexpr int32_t kOfMaps = 4;

Value parse_one(const Message& proto, const Port& port) {
  Tensor keys{port.key_type};
  for (const int64_t key : proto.integers(kIntegerKeys))
    keys.bytes.append(reinterpret_cast<const char*>(&key), sizeof key);
  for (const std::string_view key : proto.texts(kStringKeys)) keys.strings.emplace_back(key);
  keys.shape = {port.key_type == WHITTLE_STRING ? std::ssize(keys.strings)
                                                : std::ssize(keys.bytes) / int64_t{sizeof(int64_t)}};
  Tensor values{port.type, {0}};
  for (const Message& item : proto.child(kMapValues).children(kTensorValues)) {
    const Tensor value = parse_tensor_proto(item);
    if (value.type != port.type || element_count(value.shape) != 1)
      fail("a value of a map is not one {}", element_type(port.type).name);
    append_elements(values, value);
    ++values.shape[0];
  }
  if (values.shape != keys.shape) fail("a map does not have one value for each key");
  return map_value(port.name, std::move(keys), std::move(values));
}

std::string one_map(const Value& value, size_t row) {
  const Tensor& keys = value.tensors.at(kKeysOfMap);
  const Tensor& values = value.tensors.at(kValuesOfMap);
  const size_t count = element_count(keys.shape);
  std::string proto;
  std::string items;
  Writer writer(proto);
  writer.add_int32(kKeyType, keys.type);
  Writer(items).add_int32(kContainerType, kOfTensors);
  for (size_t i = 0; i < count; ++i) {
    Tensor item{values.type};
    if (values.type == WHITTLE_STRING) {
      item.strings = {values.strings.at((row * count) + i)};
    } else {
      const size_t size = element_type(values.type).size();
      item.bytes = values.bytes.substr(((row * count) + i) * size, size);
    }
    Writer(items).add_message(kTensorValues, tensor_proto(item, ""));
    if (keys.type == WHITTLE_STRING) {
      writer.add_bytes(kStringKeys, keys.strings[i]);
    } else {
      writer.add_int64(kIntegerKeys, static_cast<int64_t>(number_at(keys, i)));
    }
  }
  writer.add_message(kMapValues, items);
  return proto;
}

}  // namespace

Value parse_map_proto(const Message& proto, const Port& port) {
  if (!port.sequence) return parse_one(proto, port);
  Value sequence = map_value(port.name, {port.key_type, {0}}, {port.type, {0, 0}});
  for (const Message& item : proto.children(kMapsOfSequence)) {
    if (!append_map(sequence, parse_one(item, port))) fail("the maps of a sequence must have the same keys");
  }
  return sequence;
}

std::string map_proto(const Value& value) {
  std::string proto;
  Writer writer(proto);
  writer.add_string(kContainerName, value.name);
  if (value.kind == ValueKind::kMap) return proto + one_map(value, 0);
  writer.add_int32(kContainerType, kOfMaps);
  for (size_t row = 0; row < map_count(value); ++row)
    writer.add_message(kMapsOfSequence, one_map(value, row));
  return proto;
}

}  // namespace tools
