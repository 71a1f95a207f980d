#include "package/package.hpp"

#include <sys/utsname.h>

#include "support/error.hpp"
#include "support/files.hpp"

namespace tools {
namespace {

constexpr const char* kRuntimeLibrary = "lib/libwhittle.so";

std::optional<BinaryKind> kind_of(const fs::path& file) {
  const MappedFile mapped(file);
  if (mapped.bytes().starts_with("!<arch>\n")) return BinaryKind::kStaticLibrary;
  if (!mapped.bytes().starts_with("\177ELF")) return std::nullopt;
  const std::string name = file.filename().string();
  const bool shared = name.ends_with(".so") || name.find(".so.") != std::string::npos;
  return shared ? BinaryKind::kSharedLibrary : BinaryKind::kProgram;
}

}  // namespace

std::vector<Binary> find_binaries(const fs::path& root) {
  std::vector<Binary> binaries;
  for (const fs::path folder : {"bin", "lib", "lib64"}) {
    if (!fs::is_directory(root / folder) || fs::is_symlink(root / folder)) continue;
    for (const fs::path& name : files_under(root / folder)) {
      const fs::path file = root / folder / name;
      if (fs::is_symlink(file) || name.extension() == ".debug") continue;
      if (const std::optional<BinaryKind> kind = kind_of(file)) binaries.push_back({folder / name, *kind});
    }
  }
  return binaries;
}

bool Package::has_runtime() const { return fs::is_regular_file(root / kRuntimeLibrary); }

bool Package::runs_here() const {
  utsname host{};
  uname(&host);
  return !manifest || manifest->target == std::string(host.machine) + "-linux";
}

fs::path debug_file(const fs::path& root, const std::string& build_id) {
  return root / "lib/debug/.build-id" / build_id.substr(0, 2) / (build_id.substr(2) + ".debug");
}

fs::path Package::runtime_library() const {
  if (!has_runtime()) fail("the package {} cannot run models: it has no {}", root.string(), kRuntimeLibrary);
  return root / kRuntimeLibrary;
}

Package open_package(const fs::path& folder) {
  if (!fs::exists(folder)) fail("there is no package at {}: the folder does not exist", folder.string());
  if (!fs::is_directory(folder)) {
    fail("{} is a file, but a package is a folder, as cc-build -o makes it", folder.string());
  }
  Package package{fs::canonical(folder), std::nullopt, find_binaries(folder)};
  if (fs::exists(manifest_path(folder))) package.manifest = read_manifest(manifest_path(folder));
  if (package.binaries.empty()) {
    fail("{} is not a package: it has no library in lib/ and no program in bin/", folder.string());
  }
  return package;
}

}  // namespace tools
