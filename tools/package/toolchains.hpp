// CMake toolchain files.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "package/manifest.hpp"

namespace tools {

// The installed file for a name such as aarch64-linux-gnu, or nothing.
std::filesystem::path named_toolchain(const std::string& name);

// The manifest's toolchain file, written to the cache.
std::filesystem::path toolchain_file(const Manifest& manifest);

// The file's CMAKE_CROSSCOMPILING_EMULATOR; empty if it sets none.
std::vector<std::string> emulator_of(const std::filesystem::path& toolchain);

}  // namespace tools
