// Settings that make ccache decide by file contents whether to reuse an object, whatever the user has
// configured.
#pragma once

#include "builder/recipe.hpp"

namespace tools::build {

// A digest of the compiler's executable, the programs that it starts, and the version that it reports.
std::string compiler_digest(const std::filesystem::path& compiler);

// Whether the recipe builds the runtime, with no setting that names a file or a folder of the user's.
bool reads_only_system_files(const Recipe& recipe);

Environment ccache_settings(const Recipe& recipe, const std::filesystem::path& binary_dir);

}  // namespace tools::build
