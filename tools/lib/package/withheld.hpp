// An archive goes to other people, so its manifest says which settings were given, but not their values.
#pragma once

#include "package/manifest.hpp"

namespace tools {

// Stands for the value of an option, or for the text of a toolchain file.
constexpr const char* kWithheld = "<withheld>";

// Only what cannot be private. A member of Manifest is left out unless this function copies it.
Manifest shareable_manifest(const Manifest& manifest);

// What a rebuild has to be given again, as it is typed: "-DTOKEN", "CFLAGS" or "--toolchain".
std::vector<std::string> withheld_settings(const Manifest& manifest);

}  // namespace tools
