// A recipe is everything that says how to build a project, except which gates to keep.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "package/manifest.hpp"
#include "support/process.hpp"

namespace tools::build {

class ProjectKind;

// The definition that holds the value of --cmake-dir, so that it reaches the manifest and the full build.
constexpr const char* kCmakeDirOption = "WHITTLE_CMAKE_DIR";

// The keys of Manifest::choices for the exports that a package kept, and the programs that it lost for that.
constexpr const char* kSymbolsKey = "symbols";
constexpr const char* kLeftOutKey = "left_out";

// Who uses the project's shared libraries. If anybody is named, they export only what is needed.
struct Users {
  std::vector<std::filesystem::path> apps;   // programs and libraries; "{pkg}/" starts one of the package
  std::vector<std::filesystem::path> lists;  // files that name symbols
  std::vector<std::string> symbols;          // kept if they exist

  [[nodiscard]] bool empty() const { return apps.empty() && lists.empty() && symbols.empty(); }
};

struct Recipe {
  std::string mode = "on";
  std::filesystem::path source;       // default: the runtime
  const ProjectKind* kind = nullptr;  // set by complete_recipe()
  std::string isa;
  std::filesystem::path toolchain;
  std::map<std::string, std::string> definitions;
  Environment environment;          // compilers and their flags
  std::filesystem::path cmake_dir;  // relative to `source`
  Users users;
  // gcc's code for link-time optimization names the folders of the build, which a release must not give away.
  bool is_for_release = false;
};

// Checks what the user gave, makes paths absolute and fills in defaults. Variables such as CC come from
// `overrides`, or else from our environment. Throws Error.
Recipe complete_recipe(Recipe recipe, const std::vector<std::string>& definitions,
                       const Environment& overrides = {});

// Whether the recipe has a toolchain file other than those that come with the tools.
bool has_own_toolchain(const Recipe& recipe);

// These search the project's CMake files: for cc_selective_build(), and for code that sets CMAKE_BUILD_TYPE.
bool mentions_selective_build(const std::filesystem::path& source);
bool may_choose_build_type(const std::filesystem::path& source);

// The CMake generator to use.
std::string generator();

// The definitions and environment flags that can change the code. Given back with -D, they repeat the build.
std::map<std::string, std::string> manifest_options(const Recipe& recipe);

// The manifest of the full build that comes with the tools. There is none while that is being built.
std::optional<Manifest> installed_full_build();

// Sets the recipe's CC and CXX to these compilers, skipping any that is not on PATH.
void use_compilers(const Manifest::Compiler& compiler, Recipe& recipe);

}  // namespace tools::build
