// The text that cc-annotate inserts into sources. Each piece can be recognized, so that it can be taken out.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace tools::sources {

// Starts each edited file. With it, the copy also builds without cc-build.
constexpr std::string_view kPrologue = "#ifndef CC_AT\n#define CC_AT(number) ((void)0)\n#endif\n#line 1\n";
// These wrap a function's body, after its gate, so that its declarations still come first in a block, as C89
// and some pragmas demand.
constexpr std::string_view kOpenBlock = "/*CC_AT*/{";
constexpr std::string_view kCloseBlock = "}/*CC_AT*/";

std::string gate_statement(uint32_t number);

// The text as it was before it was annotated.
std::string without_gates(std::string text);

// Applies without_gates() to each text file at or below the folder, such as a project's installed headers.
void remove_gates(const std::filesystem::path& folder);

}  // namespace tools::sources
