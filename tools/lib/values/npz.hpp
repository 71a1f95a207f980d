// numpy's archive of named arrays. A sequence NAME is the arrays NAME/0, NAME/1 and so on; an empty sequence
// or optional has none. A map, or a sequence of maps, is NAME/keys and NAME/values.
#pragma once

#include <filesystem>

#include "values/value.hpp"

namespace tools {

// One tensor for each array, in the archive's order. A plain .npy file gives one with an empty name.
Values read_arrays(const std::filesystem::path& file);

// Writes the file atomically. Equal values give equal bytes.
void write_npz(const std::filesystem::path& file, const Values& values);

std::string sequence_item_name(const std::string& sequence, size_t index);
// `index` is kKeysOfMap or kValuesOfMap.
std::string map_part_name(const std::string& map, size_t index);
// The name of one of the value's tensors.
std::string part_name(const Value& value, size_t index);

}  // namespace tools
