#include "build/recipe.hpp"

#include <unistd.h>

#include <array>

#include "package/toolchains.hpp"
#include "policy/gate_map.hpp"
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
      {"CMAKE_TOOLCHAIN_FILE", "--toolchain"},
      {"WHITTLE_ISA", "--isa"}};
  const size_t equals = text.find('=');
  if (equals == std::string::npos || equals == 0) fail("-D{} must have the form -DNAME=VALUE", text);
  const std::string name = text.substr(0, text.find_first_of(":="));
  if (kOwnOptions.contains(name)) fail("use {} instead of -D{}", kOwnOptions.at(name), name);
  recipe.definitions[name] = text.substr(equals + 1);
}

// With no other choice, use the compilers of the installed full build, so that it serves as the reference.
void choose_compilers(Recipe& recipe) {
  for (const char* variable : {"CC", "CXX"}) {
    if (const std::string name = environment_variable(variable); !name.empty())
      recipe.environment[variable] = name;
  }
  if (!recipe.environment.empty() || !recipe.toolchain.empty()) return;
  if (const std::optional<Manifest> full = installed_full_build()) use_compilers(full->compiler, recipe);
}

Gating gating_of(const fs::path& source) {
  if (fs::exists(policy::gate_map_path(source))) return Gating::kAnnotated;
  const auto options = fs::directory_options::skip_permission_denied;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(source, options)) {
    const bool is_cmake = entry.path().filename() == "CMakeLists.txt" || entry.path().extension() == ".cmake";
    if (is_cmake && entry.is_regular_file() &&
        read_file(entry).find("cc_selective_build") != std::string::npos) {
      return Gating::kByHand;
    }
  }
  return Gating::kNone;
}

}  // namespace

Recipe complete_recipe(Recipe recipe, const std::vector<std::string>& definitions) {
  if (recipe.mode != "on" && recipe.mode != "off" && recipe.mode != "collect") {
    fail("--mode is '{}', and must be on, off or collect", recipe.mode);
  }
  if (recipe.source.empty()) recipe.source = layout::sources() / "runtime";
  if (!fs::exists(recipe.source / "CMakeLists.txt")) {
    fail("{} is not a CMake project: it has no CMakeLists.txt", recipe.source.string());
  }
  recipe.source = fs::canonical(recipe.source);
  recipe.gating = gating_of(recipe.source);
  if (!recipe.toolchain.empty()) {
    if (const fs::path named = named_toolchain(recipe.toolchain); !named.empty()) recipe.toolchain = named;
    if (!fs::is_regular_file(recipe.toolchain))
      fail("the toolchain file {} does not exist", recipe.toolchain.string());
    recipe.toolchain = fs::absolute(recipe.toolchain);
  }
  for (const std::string& text : definitions) add_definition(text, recipe);

  choose_compilers(recipe);
  for (const char* variable : kFlagVariables) {
    const auto given = recipe.definitions.extract(option_for(variable));
    recipe.environment[variable] = given ? given.mapped() : environment_variable(variable);
  }
  return recipe;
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

fs::path find_program(const std::string& name) {
  for (const std::string& folder : split(environment_variable("PATH"), ':')) {
    fs::path program = fs::path(folder) / name;
    if (access(program.c_str(), X_OK) == 0 && fs::is_regular_file(program)) return program;
  }
  return {};
}

}  // namespace tools::build
