// Version control for a copy of a tree, since projects ask it for their version.
#pragma once

#include <filesystem>

namespace tools::sources {

// If `folder` is the top of a checkout, gives `copy` a repository of its own that answers as the folder's
// does: a file counts as changed only if the user changed it. Nothing done to it reaches the user's.
void mirror_repository(const std::filesystem::path& folder, const std::filesystem::path& copy);

}  // namespace tools::sources
