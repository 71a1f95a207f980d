#include "package/toolchains.hpp"

#include "support/files.hpp"
#include "support/layout.hpp"
#include "support/process.hpp"
#include "support/sha256.hpp"
#include "support/text.hpp"

namespace tools {

fs::path named_toolchain(const std::string& name) {
  fs::path file = layout::sources() / "cmake_modules/toolchains" / (name + ".cmake");
  return name.find('/') == std::string::npos && fs::exists(file) ? file : fs::path();
}

fs::path toolchain_file(const Manifest& manifest) {
  // With the installed file itself, a build shares its folder with those that named it.
  const fs::path installed = layout::sources() / "cmake_modules/toolchains";
  for (const fs::path& name : files_under(installed)) {
    if (read_file(installed / name) == manifest.toolchain) return installed / name;
  }
  fs::path file = layout::cache() / "toolchains" / (sha256(manifest.toolchain).substr(0, 16) + ".cmake");
  write_file_if_changed(file, manifest.toolchain);
  return file;
}

std::vector<std::string> emulator_of(const fs::path& toolchain) {
  const TemporaryFolder scratch;
  const fs::path answer = scratch.path() / "emulator";
  write_file(scratch.path() / "ask.cmake",
             "include(\"${FILE}\")\nfile(WRITE emulator \"${CMAKE_CROSSCOMPILING_EMULATOR}\")\n");
  run_process({.arguments = {"cmake", "-DFILE=" + toolchain.string(), "-P", "ask.cmake"},
               .folder = scratch.path(),
               .output_to_stderr = true});
  return fs::exists(answer) ? split(read_file(answer), ';') : std::vector<std::string>();
}

}  // namespace tools
