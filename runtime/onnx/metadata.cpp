// What a model says of itself.
#include "onnx/source.hpp"

namespace whittle {

void read_metadata(const Message& model, const Message& graph) {
  // producer_name, domain and doc_string of the model; name and doc_string of the graph.
  static constexpr uint8_t kTexts[] = {tag_of(2), tag_of(4), tag_of(6), tag_of(2), tag_of(10)};
  constexpr size_t kModelsTexts = 3;
  constexpr uint32_t kVersion = tag_of(5, kVarint);
  constexpr uint32_t kEntry = tag_of(14);
  Source& source = source_of(model);
  Metadata& metadata = source.model.metadata;
  for (size_t index = 0; index < sizeof kTexts; ++index)
    metadata.texts[index] = (index < kModelsTexts ? model : graph).text(kTexts[index]);
  metadata.version = INT64_MAX;
  List<const char*> texts;
  for (Fields field(model); field.next();) {
    if (field.tag == kVersion) metadata.version = static_cast<int64_t>(field.value);
    for (int part = 1; field.tag == kEntry && part <= 2; ++part)
      texts.push(source.region, field.message.text(tag_of(part)));
  }
  metadata.entry_count = texts.size() / 2;
  metadata.keys_and_values = texts.begin();
}

}  // namespace whittle
