#include "model/rewire.hpp"

#include <protozero/pbf_writer.hpp>

#include "model/external.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace tools {
namespace {

using Writer = protozero::pbf_writer;
using wire::Message;
using wire::Type;

enum FieldNumber : uint8_t { kGraph = 7, kNode = 1, kNodeOutput = 2, kInput = 11, kOutput = 12 };

std::string rewired_node(const Message& node, const Rewiring& rewiring) {
  std::string proto;
  node.for_each([&](const wire::Field& field) {
    if (field.is(kNodeOutput, Type::kBytes) && rewiring.fed.contains(std::string(field.bytes))) {
      Writer(proto).add_string(kNodeOutput, replaced_name(std::string(field.bytes)));
    } else {
      proto += field.encoded;
    }
  });
  return proto;
}

std::string rewired_graph(const Message& graph, const Rewiring& rewiring) {
  std::string proto;
  Writer writer(proto);
  graph.for_each([&](const wire::Field& field) {
    if (field.is(kNode, Type::kBytes)) {
      writer.add_message(kNode, rewired_node(Message(field.bytes), rewiring));
    } else if (field.number != kOutput) {
      proto += field.encoded;
    }
  });
  for (const std::string& name : rewiring.outputs) Writer(writer, kOutput).add_string(1, name);
  for (const auto& [name, element] : rewiring.fed) {
    Writer input(writer, kInput);
    input.add_string(1, name);
    Writer type(input, 2);
    Writer(type, 1).add_int32(1, element);
  }
  return proto;
}

}  // namespace

std::string replaced_name(const std::string& value) { return value + " (as computed)"; }

fs::path write_rewired(const fs::path& file, const Model& model, const Rewiring& rewiring,
                       const fs::path& folder) {
  // The copy's folder has the original's name, since a data file may be referred to as ../FOLDER/FILE.
  const fs::path home = folder / fs::canonical(fs::absolute(file).parent_path()).filename();
  const fs::path copy = home / file.filename();
  create_folder(home);
  for (const fs::path& location : model.data_files) {
    const fs::path data = external_file(copy, location);
    create_folder(data.parent_path());
    fs::copy_file(external_file(file, location), data, fs::copy_options::skip_existing);
  }
  const MappedFile mapped(file);
  const Message original(mapped.bytes());
  std::string proto;
  original.for_each([&](const wire::Field& field) {
    if (field.number != kGraph) proto += field.encoded;
  });
  Writer(proto).add_message(kGraph, rewired_graph(original.child(kGraph), rewiring));
  write_file(copy, proto);
  return copy;
}

}  // namespace tools
