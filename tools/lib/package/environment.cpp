#include "package/environment.hpp"

#include <algorithm>

#include "package/stand_in.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/layout.hpp"
#include "support/sha256.hpp"
#include "support/text.hpp"

namespace tools {
namespace {

bool suits_loader(const fs::path& path) { return path.string().find_first_of(" :;$") == std::string::npos; }

// Only lib/, lib64/ and their multiarch folders count. Shared libraries elsewhere are plug-ins.
bool is_library_folder(const fs::path& folder) {
  const bool multiarch = folder.filename().string().find("-linux-") != std::string::npos;
  const fs::path top = multiarch ? folder.parent_path() : folder;
  return top == "lib" || top == "lib64";
}

}  // namespace

fs::path path_for_loader(const fs::path& path, const fs::path& scratch) {
  if (suits_loader(path)) return path;
  fs::path link = scratch / sha256(path.string()).substr(0, 16);
  if (!suits_loader(link)) {
    fail("the loader cannot take the path {}: set TMPDIR to a folder without a space or any of :;$",
         path.string());
  }
  if (!fs::is_symlink(link)) fs::create_symlink(path, link);
  return link;
}

std::string prepended(const char* variable, std::vector<std::string> entries) {
  if (std::string present = environment_variable(variable); !present.empty())
    entries.push_back(std::move(present));
  return join(entries, ":");
}

Process command_in_package(const Package& package, std::vector<std::string> arguments,
                           const fs::path& scratch) {
  for (std::string& argument : arguments) argument = replace_all(argument, "{pkg}", package.root.string());
  const fs::path root = path_for_loader(package.root, scratch);
  std::vector<std::string> folders;
  for (const Binary& binary : package.binaries) {
    const fs::path folder = binary.path.parent_path();
    if (binary.kind == BinaryKind::kSharedLibrary && is_library_folder(folder) &&
        std::ranges::count(folders, (root / folder).string()) == 0)
      folders.push_back(root / folder);
  }
  Environment environment = {{"WHITTLE_PACKAGE", package.root}};
  if (fs::is_directory(root / "bin")) environment["PATH"] = prepended("PATH", {root / "bin"});
  if (!folders.empty()) environment["LD_LIBRARY_PATH"] = prepended("LD_LIBRARY_PATH", folders);
  if (package.stands_in()) {
    Process process{.arguments = std::move(arguments), .environment = std::move(environment)};
    stand_in(package, process, scratch);
    return process;
  }
  // A program's DT_RPATH overrides LD_LIBRARY_PATH, so the runtime is preloaded too. That is harmless, since
  // it exports only its own names. Other libraries are not preloaded, because they could interpose on
  // unrelated code.
  if (package.has_runtime()) {
    const fs::path runtime = root / package.runtime_library().lexically_relative(package.root);
    environment["LD_PRELOAD"] = prepended("LD_PRELOAD", {runtime});
    // AddressSanitizer refuses to start behind a preloaded library, in case that replaces malloc.
    environment["ASAN_OPTIONS"] = prepended("ASAN_OPTIONS", {"verify_asan_link_order=0"});
  }
  const auto libraries = std::ranges::count(package.binaries, BinaryKind::kSharedLibrary, &Binary::kind);
  if (!folders.empty() && libraries > (package.has_runtime() ? 1 : 0) && package.runs_here()) {
    environment["LD_AUDIT"] =
        prepended("LD_AUDIT", {path_for_loader(layout::helper("libcc_redirect.so"), scratch)});
    environment["CC_LIBRARY_PATH"] = join(folders, ":");
  }
  return {.arguments = std::move(arguments), .environment = std::move(environment)};
}

Environment recording_environment(const fs::path& collector, const fs::path& prefix) {
  return {{"INTEL_LIBITTNOTIFY64", collector},
          {"INTEL_ITTNOTIFY_GROUPS", "structure"},
          {"CC_COLLECT_PREFIX", fs::absolute(prefix)}};
}

}  // namespace tools
