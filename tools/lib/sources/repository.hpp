// Version control for a copy of a tree, since projects ask it for their version.
#pragma once

#include <filesystem>

namespace tools::sources {

// If `folder` is the top of a checkout, gives `copy` its own repository that reports the same state: a file
// counts as modified only if the user modified it. Changes to that repository never reach the user's.
void mirror_repository(const std::filesystem::path& folder, const std::filesystem::path& copy);

}  // namespace tools::sources
