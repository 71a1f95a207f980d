// Turns a model's messages into a graph of numbered values.
#pragma once

#include "subgraphs/graph.hpp"

namespace tools::subgraphs {

// The result refers to `bytes`, which are those of `file`. Throws Error or protozero::exception.
FullModel read_full_model(std::string_view bytes, const std::filesystem::path& file);

}  // namespace tools::subgraphs
