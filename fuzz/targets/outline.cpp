// The commands' own readers of ONNX files, and their guesses at a model's inputs.
#include <protozero/exception.hpp>

#include "inputs/shapes.hpp"
#include "subgraphs/graph_reader.hpp"
#include "subgraphs/graph_writer.hpp"
#include "support/error.hpp"
#include "targets/memory_file.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    const tools::Model model = tools::read_model(memory_file(data, size));
    tools::guess_shapes(model, tools::find_usage(model), {});
    const auto full =
        tools::subgraphs::read_full_model({reinterpret_cast<const char*>(data), size}, "/nonexistent");
    for (const auto& [id, stored] : full.constants) static_cast<void>(stored.sample(128));
    tools::subgraphs::model_proto({full.graph, {}}, full);
  } catch (const tools::Error&) {
    return 0;
  } catch (const protozero::exception&) {
    return 0;
  }
  return 0;
}
