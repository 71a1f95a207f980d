#include "graph/features.hpp"

namespace whittle {

Model::~Model() {
  for (Tensor* tensor : tensors) tensor->reset();
}

Tensor* Model::keep(const Tensor& tensor) { return tensors.push(region, region.make<Tensor>(tensor)); }

void Model::lack(const char* feature, const char* where) {
  refusals.add(fail(Code::not_in_package, "%s", feature), where);
}

bool supports(Model& model, Type type, const char* where) {
  // A map is held as a sequence.
  if (type.sequence) static_cast<void>(WHITTLE_FEATURE(model, "sequences", where));
  return (type.element != DType::string && type.key != DType::string) ||
         WHITTLE_FEATURE(model, "strings", where);
}

}  // namespace whittle
