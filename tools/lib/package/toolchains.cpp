#include "package/toolchains.hpp"

#include "package/withheld.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/layout.hpp"
#include "support/process.hpp"
#include "support/sha256.hpp"
#include "support/text.hpp"

namespace tools {
namespace {

fs::path toolchain_note(const std::string& text) {
  return layout::cache() / "toolchains" / (sha256(text) + ".given");
}

std::vector<fs::path>& accepted_files() {
  static std::vector<fs::path> files;
  return files;
}

// The known toolchain file with this text, or an empty path. It is better than a copy: it can include the
// files beside it, and builds that name the same path share a build folder.
fs::path original_with(const std::string& text) {
  std::vector<fs::path> files = accepted_files();
  const fs::path installed = layout::sources() / "cmake_modules/toolchains";
  for (const fs::path& name : files_under(installed)) files.push_back(installed / name);
  if (fs::exists(toolchain_note(text))) files.emplace_back(read_file(toolchain_note(text)));
  for (const fs::path& file : files) {
    if (fs::is_regular_file(file) && read_file(file) == text) return file;
  }
  return {};
}

}  // namespace

fs::path named_toolchain(const std::string& name) {
  fs::path file = layout::sources() / "cmake_modules/toolchains" / (name + ".cmake");
  return name.find('/') == std::string::npos && fs::exists(file) ? file : fs::path();
}

void remember_toolchain(const fs::path& file) {
  write_file_if_changed(toolchain_note(read_file(file)), fs::absolute(file).string());
}

std::string accept_toolchain(const fs::path& file) {
  const fs::path named = named_toolchain(file);
  return read_file(accepted_files().emplace_back(named.empty() ? fs::absolute(file) : named));
}

bool has_trusted_toolchain(const Manifest& manifest) {
  const std::string& text = manifest.toolchain;
  return text.empty() || fs::exists(toolchain_note(text)) || !original_with(text).empty();
}

fs::path toolchain_file(const Manifest& manifest) {
  if (manifest.toolchain == kWithheld)
    fail("the manifest withholds its toolchain file: give it with --toolchain");
  if (fs::path original = original_with(manifest.toolchain); !original.empty()) return original;
  fs::path file = layout::cache() / "toolchains" / (sha256(manifest.toolchain).substr(0, 16) + ".cmake");
  write_file_if_changed(file, manifest.toolchain);
  return file;
}

std::vector<std::string> emulator_of(const fs::path& toolchain) {
  const TemporaryFolder scratch;
  const fs::path answer = scratch.path() / "emulator";
  write_file(scratch.path() / "ask.cmake",
             "set(WHITTLE_ASKS_FOR_EMULATOR ON)\ninclude(\"${FILE}\")\nfile(WRITE emulator "
             "\"${CMAKE_CROSSCOMPILING_EMULATOR}\")\n");
  run_process({.arguments = {"cmake", "-DFILE=" + toolchain.string(), "-P", "ask.cmake"},
               .folder = scratch.path(),
               .output_to_stderr = true});
  return fs::exists(answer) ? split(read_file(answer), ';') : std::vector<std::string>();
}

}  // namespace tools
