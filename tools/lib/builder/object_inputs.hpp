// Asking ccache for each of the runtime's objects takes longer than the rest of a build. So the runtime's
// build folder keeps its objects for as long as neither they nor their inputs change.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tools::build {

// Returns sorted "HASH NAME" lines for Whittle's sources, the objects that Ninja built in `binary_dir`, and
// every file that the compiler read for them. Generated gate headers are left out: only our build writes
// them, so Ninja notices every change.
std::vector<std::string> object_inputs(const std::filesystem::path& binary_dir);

}  // namespace tools::build
