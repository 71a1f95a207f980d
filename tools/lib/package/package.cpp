#include "package/package.hpp"

#include <algorithm>

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/layout.hpp"

namespace tools {
namespace {

std::optional<BinaryKind> kind_of(const fs::path& file) {
  const MappedFile mapped(file);
  const std::string_view bytes = mapped.bytes();
  if (bytes.starts_with("!<arch>\ndebian-binary")) return std::nullopt;  // a .deb
  if (file.string().ends_with(".dll.a")) return std::nullopt;  // an import library, which holds no code
  if (bytes.starts_with("!<arch>\n") || bytes.starts_with("!<thin>\n")) return BinaryKind::kStaticLibrary;
  if (!bytes.starts_with("\177ELF") || file.extension() == ".debug") return std::nullopt;
  if (file.extension() == ".o") return BinaryKind::kStaticLibrary;
  const std::string name = file.filename().string();
  const bool shared = name.ends_with(".so") || name.find(".so.") != std::string::npos;
  return shared ? BinaryKind::kSharedLibrary : BinaryKind::kProgram;
}

std::optional<BinaryKind> kind_beyond_elf(const fs::path& file) {
  const fs::path extension = file.extension();
  if (extension == ".exe") return BinaryKind::kProgram;
  const bool is_library = extension == ".wasm" || extension == ".dll" || extension == ".dylib";
  return is_library ? std::optional(BinaryKind::kSharedLibrary) : std::nullopt;
}

// A file keeps its own name if that is in the package, and otherwise gets that of the first link to it.
std::vector<Binary> binaries_in(const fs::path& folder, bool behind_links) {
  const fs::path root = fs::canonical(folder);
  std::map<fs::path, fs::path> names;  // by real path
  for (const fs::path& name : files_under(root)) {
    const fs::path real = fs::canonical(root / name);
    if (real == root / name) {
      names[real] = name;
    } else if (behind_links) {
      names.try_emplace(real, name);
    }
  }
  std::vector<Binary> binaries;
  for (const auto& [real, name] : names) {
    if (const std::optional<BinaryKind> kind = kind_of(root / name)) binaries.push_back({name, *kind});
  }
  // Beside ELF files, the code of other systems is only data that is shipped.
  const auto is_static = [](const Binary& binary) { return binary.kind == BinaryKind::kStaticLibrary; };
  if (std::ranges::all_of(binaries, is_static)) {
    for (const auto& [real, name] : names) {
      if (const std::optional<BinaryKind> kind = kind_beyond_elf(name)) binaries.push_back({name, *kind});
    }
  }
  std::ranges::sort(binaries, {}, &Binary::path);
  return binaries;
}

}  // namespace

std::vector<Binary> find_binaries(const fs::path& root) { return binaries_in(root, false); }

Target Package::target() const {
  if (!manifest) return Target::of_this_machine();
  // Windows has no links, so there a stand-in's library has only onnxruntime's name.
  if (Target(manifest->target).system() == Target::System::kWindows && manifest->stands_in())
    return Target(manifest->target, "onnxruntime");
  const auto name = manifest->options.find(kNameOption);
  const bool has_name = name != manifest->options.end() && is_runtime_option(name->first, name->second);
  return has_name ? Target(manifest->target, name->second) : Target(manifest->target);
}

bool Package::has_runtime() const { return fs::is_regular_file(root / target().runtime_library()); }

bool Package::stands_in() const {
  if (manifest) return manifest->stands_in();
  std::error_code absent;
  return fs::equivalent(root / target().runtime_library(), root / "lib/libonnxruntime.so", absent);
}

void Package::check_stand_in() const {
  if (!stands_in() || target().system() == Target::System::kWindows) return;
  const std::string library = read_file(runtime_library());
  for (const fs::path name : kStandInNames) {
    // Those who ship only the library may leave out the Python module, and the name that only linkers use.
    const bool is_needed =
        name.extension() != ".so" || (*name.begin() == "python" && fs::exists(root / "python/onnxruntime"));
    if (!fs::exists(root / name)) {
      if (is_needed) fail("{} is damaged: it lacks {}", root.string(), name.string());
    } else if (read_file(root / name) != library) {
      fail("{} is damaged: {} differs from {}, and they should be one library", root.string(), name.string(),
           target().runtime_library().string());
    }
  }
}

fs::path debug_file(const fs::path& root, const std::string& build_id) {
  return root / "lib/debug/.build-id" / build_id.substr(0, 2) / (build_id.substr(2) + ".debug");
}

fs::path Package::runtime_library() const {
  if (!has_runtime())
    fail("the package {} cannot run models: it has no {}", root.string(),
         target().runtime_library().string());
  return root / target().runtime_library();
}

Package open_package(const fs::path& folder) {
  if (!fs::exists(folder)) fail("there is no package at {}: the folder does not exist", folder.string());
  if (!fs::is_directory(folder)) {
    fail("{} is a file, but a package is a folder, as cc-build -o makes it", folder.string());
  }
  Package package{fs::canonical(folder), std::nullopt, binaries_in(folder, true)};
  if (fs::exists(manifest_path(folder))) package.manifest = read_manifest(manifest_path(folder));
  // The toolchain's own stand-ins count their library once, even if pip has made copies of its links.
  if (package.root.parent_path() == layout::prefix() / "lib/whittle" && package.stands_in()) {
    std::erase_if(package.binaries, [](const Binary& binary) {
      return binary.kind == BinaryKind::kSharedLibrary && binary.path != "lib/libonnxruntime.so.1";
    });
  }
  if (package.binaries.empty()) {
    fail("{} is not a package: it has no library in lib/ and no program in bin/", folder.string());
  }
  return package;
}

}  // namespace tools
