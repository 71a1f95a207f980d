// Gives every byte of a file one label, so that any grouping of the pieces adds up to its size.
#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "binary/labels.hpp"

namespace tools {

// What is not known is named in brackets, such as "[.rodata]".
struct Piece {
  Label section;
  Label source;
  Label symbol;
  int64_t bytes = 0;  // in the file
  int64_t ram = 0;
  bool loaded = false;  // whether its bytes are among BinarySummary::section_bytes
};

// Symbols and sources come from `debug_file`, or from the file itself if that is empty. Throws Error.
std::vector<Piece> read_pieces(const std::filesystem::path& file, const std::filesystem::path& debug_file);

}  // namespace tools
