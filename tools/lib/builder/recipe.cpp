#include "builder/recipe.hpp"

#include <algorithm>
#include <array>
#include <regex>

#include "builder/project_kind.hpp"
#include "package/builtin_targets.hpp"
#include "package/toolchains.hpp"
#include "sources/copy.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/layout.hpp"
#include "support/text.hpp"

namespace tools::build {
namespace {

constexpr std::array kFlagVariables = {"CFLAGS", "CXXFLAGS", "LDFLAGS"};

std::string option_for(const char* variable) { return fmt::format("ENV{{{}}}", variable); }

void add_definition(const std::string& text, Recipe& recipe) {
  static const std::map<std::string, std::string> kOwnOptions = {
      {"SELECTIVE_BUILD", "--mode"},
      {"SELECTIVE_BUILD_STAT", "the STATS arguments"},
      {"WHITTLE_ISA", "--isa"}};
  const size_t equals = text.find('=');
  if (equals == std::string::npos || equals == 0) fail("-D{} must have the form -DNAME=VALUE", text);
  const std::string name = text.substr(0, text.find_first_of(":="));
  if (kOwnOptions.contains(name)) fail("use {} instead of -D{}", kOwnOptions.at(name), name);
  recipe.definitions[name] = text.substr(equals + 1);
}

std::string variable_of(const char* name, const Environment& overrides) {
  return overrides.contains(name) ? overrides.at(name) : environment_variable(name);
}

// The value given as -DENV{NAME}=VALUE, which is removed from the definitions, or else that of the
// environment.
std::string take_variable(const char* variable, const Environment& overrides, Recipe& recipe) {
  const auto given = recipe.definitions.extract(option_for(variable));
  return given ? given.mapped() : variable_of(variable, overrides);
}

// In CC="ccache gcc", CMake would take the launcher for the compiler.
void choose_compiler(const char* variable, const std::string& launcher, const Environment& overrides,
                     Recipe& recipe) {
  std::string command = take_variable(variable, overrides, recipe);
  static const std::regex kLaunched(R"(\s*((?:\S*/)?(?:ccache|sccache|distcc|icecc))\s+([^-\s].*))");
  for (std::smatch parts; std::regex_match(command, parts, kLaunched); command = parts.str(2))
    recipe.definitions.try_emplace(launcher, parts.str(1));
  if (!command.empty()) recipe.environment[variable] = command;
}

// If the user chose no compiler, use those of the installed full build, so that the package can be compared
// with that build.
void choose_compilers(const Environment& overrides, Recipe& recipe) {
  choose_compiler("CC", "CMAKE_C_COMPILER_LAUNCHER", overrides, recipe);
  choose_compiler("CXX", "CMAKE_CXX_COMPILER_LAUNCHER", overrides, recipe);
  if (!recipe.environment.empty() || !recipe.toolchain.empty()) return;
  if (const std::optional<Manifest> full = installed_full_build()) use_compilers(full->compiler, recipe);
}

// As for CMake, a relative path starts from the current folder or from the sources.
void choose_toolchain(const Environment& overrides, Recipe& recipe) {
  fs::path& file = recipe.toolchain;
  const auto defined = recipe.definitions.extract("CMAKE_TOOLCHAIN_FILE");
  if (defined && !file.empty()) fail("give either --toolchain or -DCMAKE_TOOLCHAIN_FILE");
  if (file.empty()) file = defined ? defined.mapped() : variable_of("CMAKE_TOOLCHAIN_FILE", overrides);
  if (file.empty()) return;
  require_compilers(file);
  if (const fs::path named = named_toolchain(file); !named.empty()) file = named;
  if (!fs::exists(file) && fs::exists(recipe.source / file)) file = recipe.source / file;
  if (!fs::is_regular_file(file))
    fail("the toolchain file {} does not exist, and cc-build --list-targets has no such target",
         file.string());
  file = fs::absolute(file);
}

bool cmake_files_hold(const fs::path& source, const std::regex& pattern) {
  const auto options = fs::directory_options::skip_permission_denied;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(source, options)) {
    const bool is_cmake = entry.path().filename() == "CMakeLists.txt" || entry.path().extension() == ".cmake";
    if (is_cmake && entry.is_regular_file() && std::regex_search(read_file(entry), pattern)) return true;
  }
  return false;
}

}  // namespace

Recipe complete_recipe(Recipe recipe, const std::vector<std::string>& definitions,
                       const Environment& overrides) {
  if (recipe.mode != "on" && recipe.mode != "off" && recipe.mode != "collect") {
    fail("--mode is '{}', and must be on, off or collect", recipe.mode);
  }
  if (recipe.source.empty()) recipe.source = layout::sources() / "runtime";
  for (const std::string& text : definitions) add_definition(text, recipe);
  if (const auto earlier = recipe.definitions.extract(kCmakeDirOption); earlier && recipe.cmake_dir.empty())
    recipe.cmake_dir = earlier.mapped();
  recipe.cmake_dir = sources::cmake_dir_of(recipe.source, recipe.cmake_dir);
  if (!recipe.cmake_dir.empty()) recipe.definitions[kCmakeDirOption] = recipe.cmake_dir;
  recipe.source = fs::canonical(recipe.source);
  recipe.kind = &ProjectKind::of(recipe.source);
  if (const std::string type = variable_of("CMAKE_BUILD_TYPE", overrides); !type.empty())
    recipe.definitions.try_emplace("CMAKE_BUILD_TYPE", type);
  choose_toolchain(overrides, recipe);
  choose_compilers(overrides, recipe);
  for (const char* variable : kFlagVariables)
    recipe.environment[variable] = take_variable(variable, overrides, recipe);
  return recipe;
}

bool mentions_selective_build(const fs::path& source) {
  return cmake_files_hold(source, std::regex("cc_selective_build"));
}

bool has_own_toolchain(const Recipe& recipe) {
  const fs::path stock = named_toolchain(recipe.toolchain.stem());
  return !recipe.toolchain.empty() && (stock.empty() || !fs::equivalent(stock, recipe.toolchain));
}

bool may_choose_build_type(const fs::path& source) {
  return cmake_files_hold(
      source,
      std::regex(R"((set|SET) ?\(\s{0,40}CMAKE_BUILD_TYPE\s|CMAKE_BUILD_TYPE\s{1,40}PROPERTY VALUE)"));
}

std::string generator() {
  const bool wants_make = environment_variable("CMAKE_GENERATOR") == "Unix Makefiles";
  return wants_make || find_program("ninja").empty() ? "Unix Makefiles" : "Ninja";
}

std::map<std::string, std::string> manifest_options(const Recipe& recipe) {
  std::map<std::string, std::string> options = recipe.definitions;
  std::erase_if(options, [](const auto& option) {
    return option.first.ends_with("_COMPILER_LAUNCHER") || option.first == "CMAKE_COMPILE_WARNING_AS_ERROR" ||
           option.first == "CMAKE_EXPORT_COMPILE_COMMANDS";
  });
  for (const char* variable : kFlagVariables) {
    if (const std::string& flags = recipe.environment.at(variable); !flags.empty())
      options[option_for(variable)] = flags;
  }
  // The manifest's `compiler` has no place for arguments, as in CC="gcc -m32".
  for (const char* variable : {"CC", "CXX"}) {
    const auto command = recipe.environment.find(variable);
    if (command != recipe.environment.end() && command->second.find(' ') != std::string::npos &&
        !fs::exists(command->second))
      options[option_for(variable)] = command->second;
  }
  return options;
}

std::optional<Manifest> installed_full_build() {
  const fs::path file = manifest_path(layout::prefix() / "lib/whittle/full");
  if (!fs::exists(file)) return std::nullopt;
  return read_manifest(file);
}

void use_compilers(const Manifest::Compiler& compiler, Recipe& recipe) {
  if (!find_program(compiler.c).empty()) recipe.environment["CC"] = compiler.c;
  if (!find_program(compiler.cxx).empty()) recipe.environment["CXX"] = compiler.cxx;
}

}  // namespace tools::build
