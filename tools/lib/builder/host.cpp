#include "builder/host.hpp"

#include <fmt/format.h>

#include <regex>

#include "support/files.hpp"

namespace tools::build {
namespace {

// A toolchain file does not always mean cross-compiling: package managers use them too. So ask CMake.
bool is_for_another_machine(const Recipe& recipe) {
  if (recipe.toolchain.empty() && !recipe.definitions.contains("CMAKE_SYSTEM_NAME")) return false;
  const TemporaryFolder probe;
  write_file(probe.path() / "CMakeLists.txt", R"cmake(cmake_minimum_required(VERSION 3.22)
project(Probe NONE)
if(NOT CMAKE_SYSTEM_NAME STREQUAL CMAKE_HOST_SYSTEM_NAME
    OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL CMAKE_HOST_SYSTEM_PROCESSOR)
  file(TOUCH "${CMAKE_SOURCE_DIR}/foreign")
endif()
)cmake");
  std::vector<std::string> arguments = {"cmake", "-S",       probe.path(), "-B", probe.path() / "build",
                                        "-G",    generator()};
  for (const auto& [name, value] : recipe.definitions) {
    if (!name.starts_with("CMAKE_PROJECT_")) arguments.push_back(fmt::format("-D{}={}", name, value));
  }
  Environment environment = recipe.environment;
  environment["CMAKE_TOOLCHAIN_FILE"] = recipe.toolchain;
  // A failure is ignored here, because the real build will fail too and report the cause.
  run_process({.arguments = arguments,
               .environment = environment,
               .output_file = "/dev/null",
               .errors_to_output = true});
  return fs::exists(probe.path() / "foreign");
}

}  // namespace

Recipe for_this_machine(Recipe recipe) {
  if (!is_for_another_machine(recipe)) return recipe;
  const std::regex target_variable(
      "CMAKE_(SYSTEM_.*|SYSROOT.*|FIND_ROOT_PATH.*|CROSSCOMPILING.*|STAGING_PREFIX|AR|RANLIB|LINKER|STRIP|"
      "OBJCOPY|"
      ".*_COMPILER(_TARGET|_EXTERNAL_TOOLCHAIN)?)");
  const std::regex target_flag(R"((^|\s)(-m|--sysroot[= ]|--target=|-target |--gcc-toolchain=)\S+)");
  std::erase_if(recipe.definitions,
                [&](const auto& definition) { return std::regex_match(definition.first, target_variable); });
  for (auto* settings : {&recipe.definitions, &recipe.environment}) {
    for (auto& [name, value] : *settings) {
      if (name.find("FLAGS") != std::string::npos) value = std::regex_replace(value, target_flag, "");
    }
  }
  recipe.toolchain.clear();
  recipe.isa.clear();
  recipe.environment["CC"] = recipe.environment["CXX"] = "";
  if (const std::optional<Manifest> full = installed_full_build()) use_compilers(full->compiler, recipe);
  return recipe;
}

}  // namespace tools::build
