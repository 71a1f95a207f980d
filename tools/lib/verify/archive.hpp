// Makes libwhittle.a runnable, so that it can be verified too. Nothing else shows that it matches
// libwhittle.so.
#pragma once

#include "package/package.hpp"

namespace tools {

// A copy of the package in `folder`, whose shared library is linked from the archive. Throws Error, with the
// status kInconclusive if there is no linker.
Package link_archive(const Package& package, const std::filesystem::path& folder);

}  // namespace tools
