// A manifest is data, and its package may be anyone's. So a program that it names is started only if that is
// this machine's default, comes with Whittle, or was once named by the user as well.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "package/manifest.hpp"

namespace tools {

// Notes in the cache that the user gave these compilers, options and toolchain file, which may be empty.
void remember_settings(const Manifest& manifest, const std::filesystem::path& toolchain);

// Those that a build must not take from the manifest, as they are typed: "-DNAME", "CFLAGS", "CC=name" or
// "--toolchain".
std::vector<std::string> untrusted_settings(const Manifest& manifest);

}  // namespace tools
