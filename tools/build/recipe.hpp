// How to build a project, apart from which gates to keep.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "package/manifest.hpp"
#include "support/process.hpp"

namespace tools::build {

enum class Gating : uint8_t { kByHand, kAnnotated, kNone };

struct Recipe {
  std::string mode = "on";
  std::filesystem::path source;  // default: the runtime
  Gating gating = Gating::kByHand;
  std::string isa;
  std::filesystem::path toolchain;
  std::map<std::string, std::string> definitions;
  Environment environment;  // compilers and their flags
};

// Checks what the user gave, makes paths absolute and fills in defaults. Throws Error.
Recipe complete_recipe(Recipe recipe, const std::vector<std::string>& definitions);

// Whether the sources are those of the runtime that comes with the tools.
bool is_runtime(const Recipe& recipe);
// Whether it has a toolchain file that does not come with the tools.
bool has_own_toolchain(const Recipe& recipe);

// Whether a CMake file of the project sets CMAKE_BUILD_TYPE.
bool may_choose_build_type(const std::filesystem::path& source);

// The CMake generator to use.
std::string generator();

// The definitions and environment flags that can change the code. Given back with -D, they repeat the build.
std::map<std::string, std::string> manifest_options(const Recipe& recipe);

// The manifest of the full build that comes with the tools. There is none while that is being built.
std::optional<Manifest> installed_full_build();

// Chooses those of these compilers that are on PATH.
void use_compilers(const Manifest::Compiler& compiler, Recipe& recipe);

}  // namespace tools::build
