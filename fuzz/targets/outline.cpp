// The commands' own reader of ONNX files, and their guesses at a model's inputs.
#include "inputs/shapes.hpp"
#include "support/error.hpp"
#include "targets/memory_file.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    const tools::Model model = tools::read_model(memory_file(data, size));
    tools::guess_shapes(model, tools::find_usage(model), {});
  } catch (const tools::Error&) {
    return 0;
  }
  return 0;
}
