// The provable cuts: a project's shared libraries are linked again so that they export only what is used.
// Link-time optimization and the linker then drop whatever those exports cannot reach.
#pragma once

#include "builder/users.hpp"
#include "support/files.hpp"

namespace tools::build {

struct Size {
  int64_t file = 0;
  int64_t sections = 0;
  int64_t in_a_program = 0;  // see Linkage::static_bytes
};

// By path in the package.
using Sizes = std::map<std::string, Size>;

// Those of the shared libraries and programs, or of the static libraries if there is nothing else.
Sizes sizes_in(const fs::path& package);

// A finished build and the package that it installed.
struct Installed {
  fs::path package;
  fs::path links;  // the records of record_link.sh
  std::string objcopy;
  std::string archiver;
};

struct Trimmed {
  Names exports;
  std::vector<std::string> left_out;  // the project's programs that need an export which is gone
};

// Replaces binaries in the build folder, which then has to be installed again. Throws Error.
Trimmed trim(const Installed& installed, const Users& users);

// Removes the programs that are left out, and the links to them.
void leave_out(const fs::path& package, const Trimmed& trimmed);

// How large the shared libraries would be if they exported only functions of these plain names.
Sizes try_trimming(const Installed& installed, const Names& functions);

// Puts a static archive beside each shared library that lacks one. Returns their paths in the package.
std::vector<fs::path> add_archives(const Installed& installed);

}  // namespace tools::build
