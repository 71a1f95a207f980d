// JSON files that people edit and merge.
#pragma once

#include <filesystem>
#include <string>

#include "support/report.hpp"

namespace tools {

// Reads an object. Comments, a byte-order mark and UTF-16 are fine; a repeated key, a merge conflict or a
// "format" above `newest_format` is an Error. `kind` is what the file should be, such as "a baseline".
Json read_json_file(const std::filesystem::path& file, const std::string& kind, int newest_format);

// Whether any number in `json` is not a 64-bit integer. The JSON library would convert such a number
// unchecked.
bool has_fractions(const Json& json);

// The exception's message without the library's id.
std::string json_error_text(const std::exception& error);

}  // namespace tools
