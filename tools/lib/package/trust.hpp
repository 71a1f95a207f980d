// A package may come from anyone, so its manifest is untrusted. A program that it names is run only if that
// is this machine's default, comes with Whittle, or was once named by the user too.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "package/manifest.hpp"

namespace tools {

// Notes in the cache that the user gave these compilers, options and toolchain file, which may be empty.
void remember_settings(const Manifest& manifest, const std::filesystem::path& toolchain);

// The settings that a build must not take from the manifest, spelled as a user types them: "-DNAME",
// "CFLAGS", "CC=name" or "--toolchain".
std::vector<std::string> untrusted_settings(const Manifest& manifest);

}  // namespace tools
