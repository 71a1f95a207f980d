// Changes the text in debug information, such as the folders of sources, without moving any of it.
#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string>

namespace tools {

// `only_strings` says that the section is a table of strings. Others hold numbers too.
using DebugEdit = std::function<void(std::span<char> section, bool only_strings)>;

// The bytes of an ELF file or a static archive, after `edit` has seen each of its debug sections,
// decompressed. Nothing that is loaded changes. Throws Error.
std::string with_debug_text_edited(const std::filesystem::path& file, const DebugEdit& edit);

}  // namespace tools
