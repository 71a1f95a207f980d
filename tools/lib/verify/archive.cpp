#include "verify/archive.hpp"

#include <algorithm>

#include "package/trust.hpp"
#include "runner/emulation.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace tools {
namespace {

// The sanitizer and coverage flags of the build. Linking needs them too, to bring in their support libraries.
std::vector<std::string> instrumenting_flags(const Manifest& manifest) {
  std::vector<std::string> flags;
  for (const auto& [name, value] : manifest.options) {
    std::ranges::copy_if(split(value, ' '), std::back_inserter(flags), [](const std::string& flag) {
      return flag.starts_with("-fsanitize=") || flag == "--coverage";
    });
  }
  return flags;
}

void link_here(const Package& package, const fs::path& folder) {
  const Manifest manifest = package.manifest.value_or(Manifest());
  fs::path compiler;
  if (manifest.toolchain.empty() && untrusted_settings(manifest).empty())
    compiler = find_program(manifest.compiler.c);
  if (compiler.empty()) compiler = find_program("cc");
  if (compiler.empty())
    throw Error("linking it takes a C compiler, and there is no cc on PATH", kInconclusive);
  std::vector<std::string> arguments = {
      compiler,
      "-shared",
      "-o",
      "libwhittle.so",
      "-Wl,-soname," + package.target().runtime_library().filename().string(),
      "-Wl,--whole-archive",
      "libwhittle.a",
      "-Wl,--no-whole-archive",
      "-lm",
      "-ldl",
      "-pthread"};
  std::ranges::copy(instrumenting_flags(manifest), std::back_inserter(arguments));
  const fs::path log = folder / "log";
  if (!run_process({.arguments = arguments, .folder = folder, .output_file = log, .errors_to_output = true})
           .ok())
    fail("cannot link it:\n{}", last_lines(read_file(log), 10));
}

// Only CMake knows what flags a toolchain file adds.
void link_for_target(const Package& package, const fs::path& folder) {
  write_file(folder / "empty.c", "typedef int nothing;\n");
  write_file(folder / "CMakeLists.txt", R"(cmake_minimum_required(VERSION 3.22)
project(Linked C)
add_library(whittle SHARED empty.c)
target_link_libraries(whittle PRIVATE
  -Wl,--whole-archive "${PROJECT_SOURCE_DIR}/libwhittle.a" -Wl,--no-whole-archive m dl -pthread)
set_target_properties(whittle PROPERTIES NO_SONAME ON)
target_link_options(whittle PRIVATE -Wl,-soname,)" +
                                            package.target().runtime_library().filename().string() + ")\n");
  cross_compile(package.manifest.value(), "a library from it", folder, folder);
}

}  // namespace

Package link_archive(const Package& package, const fs::path& folder) {
  // Check the format first: a linker would treat a text file as a script, and would read a thin archive's
  // members from outside the package.
  if (!MappedFile(package.root / package.target().runtime_archive()).bytes().starts_with("!<arch>\n"))
    fail("it is not a static library");
  const fs::path work = folder / "link";
  create_folder(work);
  fs::copy_file(package.root / package.target().runtime_archive(), work / "libwhittle.a");
  if (package.runs_here()) {
    link_here(package, work);
  } else {
    link_for_target(package, work);
  }
  const fs::path root = folder / "package";
  const fs::path library =
      package.stands_in() ? "lib/libonnxruntime.so.1" : package.target().runtime_library();
  for (const fs::path& file : files_under(package.root)) {
    create_folder((root / file).parent_path());
    // A stand-in's library has several names, and all must lead to the new one.
    const bool is_another_name =
        fs::equivalent(package.root / file, package.root / library) ||
        (package.stands_in() && (file == package.target().runtime_library() ||
                                 std::ranges::count(kStandInNames, file.string()) != 0));
    if (file != library && is_another_name) {
      fs::create_symlink(fs::absolute(root / library), root / file);
    } else {
      fs::copy_file(package.root / file, root / file);
    }
  }
  create_folder(root / "lib");
  fs::rename(work / "libwhittle.so", root / library);
  Package linked = open_package(root);
  linked.manifest = package.manifest;
  return linked;
}

}  // namespace tools
