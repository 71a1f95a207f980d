// Tells whether an annotated copy still has the sources of the tree that it was made from.
#pragma once

#include <filesystem>

namespace tools::sources {

// Throws Error if it has not: a package of it would pass every check, and lack the user's latest changes.
void require_current(const std::filesystem::path& copy);

}  // namespace tools::sources
