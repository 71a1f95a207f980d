// Licences and copyright notices, which have to go wherever the code does.
#pragma once

#include <filesystem>

#include "archive/containers.hpp"

namespace tools::archive {

// Whether a path in a package is that of such a file.
bool is_notice(const std::filesystem::path& path);

// Few projects install their notices, so this adds those at the top of the sources, as share/doc/NAME/.
void add_notices(const std::filesystem::path& source, const std::string& name, Entries& contents);

}  // namespace tools::archive
