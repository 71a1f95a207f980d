// Objects are reused by ccache alone. These settings make it go by contents, whatever its user has
// configured.
#pragma once

#include "builder/recipe.hpp"

namespace tools::build {

// Changes with a compiler's own file, the programs that it starts, and the version that it reports.
std::string compiler_digest(const std::filesystem::path& compiler);

// Whether these are the runtime's sources, and no setting names a file or a folder of the user's.
bool reads_only_system_files(const Recipe& recipe);

Environment ccache_settings(const Recipe& recipe, const std::filesystem::path& binary_dir);

}  // namespace tools::build
