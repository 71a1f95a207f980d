#include "ops/shared/labels.hpp"

#include "ops/shared/lookup.hpp"

namespace whittle {

Status read_class_labels(const Setup& op, const char* integers_name, const Tensor*& labels) {
  const Tensor* integers = attribute_elements(op, integers_name);
  const Tensor* strings = attribute_elements(op, "classlabels_strings");
  const bool text = strings != nullptr && strings->count() > 0;
  labels = text ? strings : integers;
  REQUIRE(labels != nullptr && labels->count() > 0 && labels->type() == (text ? DType::string : DType::i64),
          "it has no class labels");
  return {};
}

Status type_label_output(const Setup& op, const char* integers_name) {
  const Tensor* labels = nullptr;
  TRY(read_class_labels(op, integers_name, labels));
  op.set_output_type(0, labels->type());
  return {};
}

}  // namespace whittle
