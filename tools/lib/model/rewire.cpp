#include "model/rewire.hpp"

#include <protozero/pbf_writer.hpp>

#include "model/external.hpp"
#include "model/type_proto.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace tools {
namespace {

using Writer = protozero::pbf_writer;
using wire::Message;
using wire::Type;

std::string rewired_node(const Message& node, const Rewiring& rewiring) {
  std::string bytes;
  node.for_each([&](const wire::Field& field) {
    if (field.is(proto::kNodeOutput, Type::kBytes) && rewiring.fed.contains(std::string(field.bytes))) {
      Writer(bytes).add_string(proto::kNodeOutput, replaced_name(std::string(field.bytes)));
    } else {
      bytes += field.encoded;
    }
  });
  return bytes;
}

std::string rewired_graph(const Message& graph, const Rewiring& rewiring) {
  std::string bytes;
  Writer writer(bytes);
  graph.for_each([&](const wire::Field& field) {
    if (field.is(proto::kGraphNode, Type::kBytes)) {
      const Message node(field.bytes);
      const std::vector<std::string_view> outputs = node.texts(proto::kNodeOutput);
      const auto other = rewiring.nodes.find(std::string(outputs.empty() ? "" : outputs[0]));
      if (other != rewiring.nodes.end()) {
        bytes += other->second;
      } else {
        writer.add_message(proto::kGraphNode, rewired_node(node, rewiring));
      }
    } else if (field.number != proto::kGraphOutput) {
      bytes += field.encoded;
    }
  });
  for (const std::string& name : rewiring.outputs)
    writer.add_message(proto::kGraphOutput, encode(proto::Port{name}));
  for (const auto& [name, element] : rewiring.fed)
    writer.add_message(proto::kGraphInput, encode(proto::Port{name, tensor_type_proto(element)}));
  return bytes;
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
  std::string bytes;
  original.for_each([&](const wire::Field& field) {
    if (field.number != proto::kModelGraph) bytes += field.encoded;
  });
  Writer(bytes).add_message(proto::kModelGraph, rewired_graph(original.child(proto::kModelGraph), rewiring));
  write_file(copy, bytes);
  return copy;
}

}  // namespace tools
