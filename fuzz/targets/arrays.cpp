// npy and npz files are read or refused, and each array has the elements that its shape promises.
#include "support/error.hpp"
#include "targets/memory_file.hpp"
#include "values/element_type.hpp"
#include "values/npz.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tools::Values arrays;
  try {
    arrays = tools::read_arrays(memory_file(data, size));
  } catch (const tools::Error&) {
    return 0;
  }
  for (const tools::Value& array : arrays) {
    const tools::Tensor& tensor = array.tensors.at(0);
    if (tensor.type == WHITTLE_UNDEFINED) continue;  // raw elements, whose size only the model tells
    const size_t count = tools::element_count(tensor.shape);
    if (tensor.bytes.size() != count * tools::element_type(tensor.type).size()) std::abort();
    if (tensor.type == WHITTLE_STRING && tensor.strings.size() != count) std::abort();
  }
  return 0;
}
