// Finds the symbols that applications need from a package.
#pragma once

#include <set>

#include "binary/linkage.hpp"
#include "builder/recipe.hpp"

namespace tools::build {

using Names = std::set<std::string>;

// The rest of a path that goes through "{pkg}", and otherwise an empty one.
std::filesystem::path within_package(const std::filesystem::path& app);

// Throws Error for a file that cannot be read, so that this is known before anything is built.
void check_users(const Users& users);

// Those of the `offered` symbols that a file needs. It needs what it defines too: the loader copies a
// library's variable into a program, and lets a program's function replace the library's.
Names needs_of(const std::filesystem::path& file, const Linkage& linkage, const Names& offered);

// Those that the users need, or any library that they load. `libraries` are the file names and SONAMEs of the
// package. Throws Error if that cannot be known.
Names needs_of(const Users& users, const std::filesystem::path& package, const Names& libraries,
               const Names& offered);

}  // namespace tools::build
