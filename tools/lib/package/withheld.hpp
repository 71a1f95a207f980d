// An archive goes to other people, so its manifest says which settings were given, but not their values.
#pragma once

#include "package/manifest.hpp"

namespace tools {

// Stands for the value of an option, or for the text of a toolchain file.
constexpr const char* kWithheld = "<withheld>";

// A copy with only the fields that cannot be private. A new field of Manifest is left out until it is added
// here.
Manifest shareable_manifest(const Manifest& manifest);

// The withheld settings, which a rebuild must be given again, spelled as a user types them: "-DTOKEN",
// "CFLAGS" or "--toolchain".
std::vector<std::string> withheld_settings(const Manifest& manifest);

}  // namespace tools
