#include "builder/compiler_cache.hpp"

#include <algorithm>
#include <array>

#include "builder/project_kind.hpp"
#include "support/files.hpp"
#include "support/sha256.hpp"

namespace tools::build {
namespace {

std::string answer(const fs::path& compiler, const std::string& question) {
  std::string text;
  run_process({.arguments = {compiler, question},
               .on_line = [&](std::string_view line) { text += line; },
               .error_file = "/dev/null"});
  return text;
}

}  // namespace

std::string compiler_digest(const fs::path& compiler) {
  if (!fs::is_regular_file(compiler)) return {};
  std::string digests = sha256_of_file(compiler) + answer(compiler, "--version");
  const bool is_cxx = compiler.filename().string().find("++") != std::string::npos;
  for (const std::string part : {is_cxx ? "cc1plus" : "cc1", "as"}) {
    const fs::path program = find_program(answer(compiler, "-print-prog-name=" + part));
    if (!program.empty()) digests += sha256_of_file(program);
  }
  return sha256(digests);
}

bool reads_only_system_files(const Recipe& recipe) {
  const auto names_path = [](const auto& option) { return option.second.find('/') != std::string::npos; };
  const auto is_set = [](const char* variable) { return !environment_variable(variable).empty(); };
  return recipe.kind->is_runtime() && !has_own_toolchain(recipe) &&
         std::ranges::none_of(manifest_options(recipe), names_path) &&
         std::ranges::none_of(std::array{"CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"}, is_set);
}

Environment ccache_settings(const Recipe& recipe, const fs::path& binary_dir) {
  // A base folder lets ccache share objects between build folders. It also shortens __FILE__, which is
  // acceptable only in projects that call cc_selective_build().
  Environment settings = {{"CCACHE_BASEDIR", recipe.kind->calls_selective_build() ? binary_dir : ""},
                          {"CCACHE_COMPILERCHECK", "content"},
                          {"CCACHE_SLOPPINESS", ""}};
  // ccache's direct mode rereads only the headers that it found last time, so it misses a new header that
  // shadows one of them or that __has_include tests for. With that mode off, ccache runs the preprocessor.
  if (!reads_only_system_files(recipe)) settings["CCACHE_NODIRECT"] = "1";
  return settings;
}

}  // namespace tools::build
