// A package as a .tar.gz, a .zip, a .deb, a Python wheel and a tarball for npm.
#pragma once

#include <string>
#include <vector>

#include "package/package.hpp"

namespace tools::archive {

struct Request {
  std::vector<std::string> formats;  // each may be a list with commas
  std::string name;                  // default: after the project
  std::string version;               // default: Whittle's

  // Throws Error for an unknown format, or a name or version that a package manager would refuse.
  void check() const;
};

// Writes the archives and SHA256SUMS into the package's dist/, and returns their paths in the package.
// No archive may name the project's `source` folder or the `toolchain` file, which may be empty.
std::vector<std::string> write_archives(const Package& package, const Request& request,
                                        const std::filesystem::path& source,
                                        const std::filesystem::path& toolchain);

}  // namespace tools::archive
