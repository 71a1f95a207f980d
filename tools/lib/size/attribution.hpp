// Splits files into labelled pieces, which tables, baselines and treemaps then add up.
#pragma once

#include "size/subject.hpp"

namespace tools::size {

// In any program that it is linked into, the runtime's sources are in this folder.
constexpr std::string_view kRuntimeSources = "whittle/";

// Fills in File::pieces of the files that count. `debug` names debug files, or folders that hold them.
// Throws Error.
void attribute(Subject& subject, const std::vector<std::filesystem::path>& debug);

}  // namespace tools::size
