// ONNX strings are UTF-8, and numpy's are UTF-32.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tools {

// Throws Error for a number that is no character.
std::string to_utf8(std::u32string_view characters);

// Nothing if the text is not UTF-8.
std::optional<std::u32string> from_utf8(std::string_view text);

}  // namespace tools
