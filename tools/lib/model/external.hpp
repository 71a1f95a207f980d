// Where a tensor's data is, if it is outside its model's file.
#pragma once

#include <filesystem>

#include "model/wire.hpp"

namespace tools {

struct ExternalData {
  std::filesystem::path location;  // as the model spells it
  size_t offset = 0;
};

// `size` is what the TensorProto's shape needs. Throws Error for an offset or a length that is wrong.
ExternalData read_external_data(const wire::Message& tensor, size_t size);

// The file at `location`, with links followed. Throws Error unless it is in the model's folder. If the
// model's file is itself a link, as in a Hugging Face cache, the folder that it leads to will do as well.
std::filesystem::path external_file(const std::filesystem::path& model,
                                    const std::filesystem::path& location);

}  // namespace tools
