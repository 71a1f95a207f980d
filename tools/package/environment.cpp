#include "package/environment.hpp"

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/sha256.hpp"
#include "support/text.hpp"

namespace tools {
namespace {

bool suits_loader(const fs::path& path) { return path.string().find_first_of(" :;$") == std::string::npos; }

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
  // LD_LIBRARY_PATH alone would lose to a program's DT_RPATH. Deeper folders hold plug-ins, not libraries.
  std::vector<std::string> libraries;
  std::vector<std::string> folders;
  for (const Binary& binary : package.binaries) {
    const fs::path folder = binary.path.parent_path();
    const bool multiarch = folder.filename().string().find("-linux-") != std::string::npos;
    if (binary.kind != BinaryKind::kSharedLibrary || (folder.has_parent_path() && !multiarch)) continue;
    libraries.push_back(path_for_loader(root / binary.path, scratch));
    if (folders.empty() || folders.back() != root / folder) folders.push_back(root / folder);
  }
  Environment environment = {{"WHITTLE_PACKAGE", package.root}};
  if (fs::is_directory(root / "bin")) environment["PATH"] = prepended("PATH", {root / "bin"});
  if (!libraries.empty()) {
    environment["LD_PRELOAD"] = prepended("LD_PRELOAD", libraries);
    environment["LD_LIBRARY_PATH"] = prepended("LD_LIBRARY_PATH", folders);
  }
  return {.arguments = std::move(arguments), .environment = std::move(environment)};
}

Environment recording_environment(const fs::path& collector, const fs::path& prefix) {
  return {{"INTEL_LIBITTNOTIFY64", collector},
          {"INTEL_ITTNOTIFY_GROUPS", "structure"},
          {"CC_COLLECT_PREFIX", fs::absolute(prefix)}};
}

}  // namespace tools
