#pragma once

#include <string_view>

namespace tools {

// What these bytes are, such as "WebAssembly", if they are machine code that is not ELF. Otherwise empty.
std::string_view other_code_format(std::string_view bytes);

}  // namespace tools
