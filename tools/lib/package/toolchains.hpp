// CMake toolchain files.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "package/manifest.hpp"

namespace tools {

// The installed file for a name such as aarch64-linux-gnu, or nothing.
std::filesystem::path named_toolchain(const std::string& name);

// Notes in the cache that the user gave this file to cc-build.
void remember_toolchain(const std::filesystem::path& file);

// Trusts a file or built-in name for as long as this process runs, and returns its text. Throws Error.
std::string accept_toolchain(const std::filesystem::path& file);

// Whether the manifest has no toolchain, or one that is built in, remembered or accepted. Any other may be a
// stranger's, and a toolchain file is code.
bool has_trusted_toolchain(const Manifest& manifest);

// A file with the manifest's toolchain: the original if that is known, or else a copy in the cache. Throws
// Error if the text is withheld.
std::filesystem::path toolchain_file(const Manifest& manifest);

// The file's CMAKE_CROSSCOMPILING_EMULATOR; empty if it sets none.
std::vector<std::string> emulator_of(const std::filesystem::path& toolchain);

}  // namespace tools
