#include "package/trust.hpp"

#include <algorithm>
#include <regex>

#include "package/toolchains.hpp"
#include "support/files.hpp"
#include "support/layout.hpp"
#include "support/process.hpp"
#include "support/sha256.hpp"
#include "support/text.hpp"

namespace tools {
namespace {

constexpr size_t kLongestWord = 200;

// The note covers the project and all its settings together, since an option that is harmless in one project
// may name a command in another.
fs::path settings_note(const Manifest& manifest) {
  Manifest settings;
  settings.project = manifest.project;
  settings.compiler = manifest.compiler;
  settings.options = manifest.options;
  settings.toolchain = manifest.toolchain;
  return layout::cache() / "settings" / sha256(manifest_text(settings));
}

bool matches(const std::string& word, const char* pattern) {
  return word.size() <= kLongestWord && std::regex_match(word, std::regex(pattern));
}

// Switches and levels of optimization name no program or file.
bool is_harmless(const std::string& name, const std::string& value) {
  if (name == "ENV{CFLAGS}" || name == "ENV{CXXFLAGS}") {
    return std::ranges::all_of(split(value, ' '), [](const std::string& flag) {
      return matches(flag, "|-O[0-3sz]?|-g[0-3]?|-DNDEBUG");
    });
  }
  if (is_runtime_option(name, value)) return true;
  if (name == "CMAKE_BUILD_TYPE") return matches(value, "Debug|Release|MinSizeRel|RelWithDebInfo");
  return matches(name, "(?!CMAKE_)\\w+|CMAKE_INTERPROCEDURAL_OPTIMIZATION|CMAKE_POSITION_INDEPENDENT_CODE") &&
         matches(value, "ON|OFF|TRUE|FALSE|0|1");
}

bool is_default_compiler(const std::string& name, const char* variable, const std::string& usual,
                         const std::string& installed) {
  if (name.empty() || name == usual || name == installed) return true;
  if (name.find('/') != std::string::npos) return false;
  std::error_code missing;
  return fs::equivalent(find_program(name), find_program(usual), missing) ||
         fs::equivalent(find_program(name), find_program(environment_variable(variable)), missing);
}

}  // namespace

void remember_settings(const Manifest& manifest, const fs::path& toolchain) {
  write_file_if_changed(settings_note(manifest), "given\n");
  if (!toolchain.empty()) remember_toolchain(toolchain);
}

std::vector<std::string> untrusted_settings(const Manifest& manifest) {
  if (fs::exists(settings_note(manifest))) return {};
  std::vector<std::string> settings;
  for (const auto& [name, value] : manifest.options) {
    if (is_harmless(name, value)) continue;
    settings.push_back(name.starts_with("ENV{") ? name.substr(4, name.size() - 5) : "-D" + name);
  }
  if (!has_trusted_toolchain(manifest)) settings.emplace_back("--toolchain");
  if (!manifest.toolchain.empty()) return settings;  // the toolchain file chooses the compilers

  const fs::path full = manifest_path(layout::prefix() / "lib/whittle/full");
  const Manifest::Compiler installed = fs::exists(full) ? read_manifest(full).compiler : Manifest::Compiler();
  const Manifest::Compiler& named = manifest.compiler;
  if (!is_default_compiler(named.c, "CC", "cc", installed.c)) settings.push_back("CC=" + named.c);
  if (!is_default_compiler(named.cxx, "CXX", "c++", installed.cxx)) settings.push_back("CXX=" + named.cxx);
  return settings;
}

}  // namespace tools
