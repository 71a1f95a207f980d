// Running a user's program so that it takes its libraries and programs from a package.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "package/package.hpp"
#include "support/process.hpp"

namespace tools {

// Puts the package's bin/ first on PATH, sets WHITTLE_PACKAGE and replaces {pkg} in the arguments. A library
// that is asked for by name comes from the package if it has one. `scratch` is a folder that must outlive the
// process.
Process command_in_package(const Package& package, std::vector<std::string> arguments,
                           const std::filesystem::path& scratch);

// The loader's variables are lists that cannot escape a space or a colon. Returns the path itself if it has
// none, or else a link to it in `scratch`.
std::filesystem::path path_for_loader(const std::filesystem::path& path,
                                      const std::filesystem::path& scratch);

// `entries`, then what the variable already holds.
std::string prepended(const char* variable, std::vector<std::string> entries);

// Makes instrumented code write PREFIX.pid-N.csv.
Environment recording_environment(const std::filesystem::path& collector,
                                  const std::filesystem::path& prefix);

}  // namespace tools
