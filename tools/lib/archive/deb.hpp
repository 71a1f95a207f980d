// A package in Debian's format.
#pragma once

#include "archive/containers.hpp"
#include "package/package.hpp"

namespace tools::archive {

struct DebFacts {
  std::string name;
  std::string version;
  std::string summary;
  int glibc_minor;
};

// Throws Error if the package needs libraries whose Debian packages cannot be told.
Entry deb(const Package& package, const DebFacts& facts, const Entries& contents);

}  // namespace tools::archive
