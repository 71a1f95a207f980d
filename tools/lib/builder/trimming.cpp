#include "builder/trimming.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "binary/summary.hpp"
#include "builder/link.hpp"
#include "package/package.hpp"
#include "support/error.hpp"
#include "support/report.hpp"
#include "support/text.hpp"

namespace tools::build {
namespace {

Size size_of(const fs::path& file) {
  const BinarySummary summary = summarize_binary(file);
  return {summary.file_bytes, summary.section_bytes, read_linkage(file).static_bytes};
}

Names exports_of(const Linkage& linkage) {
  Names names;
  for (const Export& symbol : linkage.exports) names.insert(symbol.name);
  return names;
}

// A binary of the package.
struct Part {
  Binary binary;
  Linkage linkage;
  std::optional<Link> link;

  // A plug-in has no SONAME, or lies in a folder of its own. Its host looks up its exports by name.
  [[nodiscard]] bool is_library() const {
    const std::string folder = binary.path.parent_path().filename();
    return binary.kind == BinaryKind::kSharedLibrary && !linkage.soname.empty() &&
           (folder == "lib" || folder == "lib64" || folder.find("-linux-") != std::string::npos);
  }
};

std::vector<Part> parts_of(const Installed& installed) {
  std::vector<Part> parts;
  for (const Binary& binary : find_binaries(installed.package)) {
    if (binary.kind == BinaryKind::kStaticLibrary) continue;
    parts.push_back({binary, read_linkage(installed.package / binary.path),
                     Link::find(installed.links, binary.path.filename())});
  }
  return parts;
}

// Each export keeps its version. A script that has versions can leave a symbol without one only by not
// matching it, so it then has to name the `hidden` ones instead of saying "*".
std::string version_script(const Linkage& whole, const Names& kept, const Names& hidden) {
  std::map<std::string, std::string> globals;
  for (const Export& symbol : whole.exports) {
    if (kept.contains(symbol.name)) globals[symbol.version] += "    \"" + symbol.name + "\";\n";
  }
  std::string locals = "    *;\n";
  if (!whole.versions.empty() && globals.contains("")) {
    locals.clear();
    for (const std::string& name : hidden) locals += "    \"" + name + "\";\n";
  }
  std::string script;
  for (const std::string& version : whole.versions.empty() ? std::vector<std::string>{""} : whole.versions) {
    script += version + " {\n" + (globals.contains(version) ? "  global:\n" + globals[version] : "") +
              (locals.empty() ? "" : "  local:\n" + std::exchange(locals, "")) + "};\n";
  }
  return script;
}

class Relinker {
 public:
  explicit Relinker(const Installed& installed) : installed_(installed) {}

  // Returns a file that is linked like the part, and exports only those of its symbols that are in `kept`.
  fs::path library(const Part& part, const Names& kept) {
    const fs::path script = folder_of(part) / "exports.map";
    const fs::path plain = folder_of(part) / "plain";
    Names hidden;
    // The first link shows what the project's own script used to hide.
    for (int attempt = 0; attempt < 2; ++attempt) {
      write_file(script, version_script(part.linkage, kept, hidden));
      if (const std::optional<std::string> failure = part.link->repeat(plain, script, false))
        fail("cannot link {} with fewer exports:\n{}", part.binary.path.string(), *failure);
      const Names own = exports_of(part.linkage);
      std::ranges::copy_if(
          exports_of(read_linkage(plain)), std::inserter(hidden, hidden.end()),
          [&](const std::string& name) { return !kept.contains(name) || !own.contains(name); });
      if (hidden.empty()) break;
    }
    if (const std::string lost = lost_export(part, kept, plain); !lost.empty())
      fail("{} lost its export {} when it was linked again", part.binary.path.string(), printable(lost));
    return optimized(part, kept, script, plain);
  }

  fs::path program(const Part& part) {
    return optimized(part, exports_of(part.linkage), {}, part.link->output());
  }

  // As the file will be once it is installed.
  [[nodiscard]] Size stripped_size(const fs::path& file) const {
    const fs::path stripped = installed_.links.parent_path() / "stripped";
    const Exit exit = run_process({.arguments = {installed_.objcopy, "--strip-all", file, stripped}});
    return size_of(exit.ok() ? stripped : file);
  }

 private:
  [[nodiscard]] fs::path folder_of(const Part& part) const {
    fs::path folder = installed_.links.parent_path() / "relinked" / part.binary.path;
    create_folder(folder);
    return folder;
  }

  static std::string lost_export(const Part& part, const Names& kept, const fs::path& file) {
    std::set<std::pair<std::string, std::string>> present;
    for (const Export& symbol : read_linkage(file).exports) present.emplace(symbol.name, symbol.version);
    for (const Export& symbol : part.linkage.exports) {
      if (kept.contains(symbol.name) && !present.contains({symbol.name, symbol.version})) return symbol.name;
    }
    return {};
  }

  // Link-time optimization can also add code, by inlining, so its result is taken only if it is smaller.
  fs::path optimized(const Part& part, const Names& kept, const fs::path& script, const fs::path& plain) {
    const fs::path result = folder_of(part) / "optimized";
    if (const std::optional<std::string> failure = part.link->repeat(result, script, true)) {
      warn("{} goes without link-time optimization, which failed:\n{}", part.binary.path.string(), *failure);
      return plain;
    }
    if (!lost_export(part, kept, result).empty()) return plain;
    const Size with = stripped_size(result);
    const Size without = stripped_size(plain);
    return std::tie(with.file, with.sections) < std::tie(without.file, without.sections) ? result : plain;
  }

  const Installed& installed_;
};

// Whether a program may be left out. One outside bin/ and sbin/ is a helper that the libraries may start, and
// find_package() fails if one that the package's CMake files name is missing.
bool is_dispensable(const Part& part, const fs::path& package, const Users& users) {
  const fs::path& path = part.binary.path;
  if (part.binary.kind != BinaryKind::kProgram ||
      (path.parent_path() != "bin" && path.parent_path() != "sbin"))
    return false;
  const auto is_it = [&](const fs::path& app) {
    return !within_package(app).empty() && fs::equivalent(package / within_package(app), package / path);
  };
  const auto names_it = [&](const fs::path& file) {
    return file.extension() == ".cmake" &&
           read_file(package / file).find(path.string() + '"') != std::string::npos;
  };
  return std::ranges::none_of(users.apps, is_it) && std::ranges::none_of(files_under(package), names_it);
}

// The variables that two libraries define, and that must stay one.
Names shared_variables(const std::vector<Part>& libraries) {
  Names seen;
  Names shared;
  for (const Part& library : libraries) {
    for (const Export& symbol : library.linkage.exports) {
      if (symbol.is_shared_variable && !seen.insert(symbol.name).second) shared.insert(symbol.name);
    }
  }
  return shared;
}

// What stays in one library may import from another, so this repeats until nothing more is needed.
void trim_libraries(const Installed& installed, const std::vector<Part>& libraries, const Names& offered,
                    Names& needed) {
  Relinker relinker(installed);
  std::vector<std::optional<Names>> kept(libraries.size());
  std::vector<fs::path> results(libraries.size());
  for (bool changed = true; std::exchange(changed, false);) {
    for (size_t index = 0; index < libraries.size(); ++index) {
      Names own;
      std::ranges::set_intersection(exports_of(libraries[index].linkage), needed,
                                    std::inserter(own, own.end()));
      if (kept[index] == own) continue;
      changed = true;
      kept[index] = own;
      results[index] = relinker.library(libraries[index], own);
      Linkage linkage = read_linkage(results[index]);
      linkage.exports.clear();
      needed.merge(needs_of(results[index], linkage, offered));
    }
  }
  for (size_t index = 0; index < libraries.size(); ++index)
    fs::copy_file(results[index], libraries[index].link->output(), fs::copy_options::overwrite_existing);
}

}  // namespace

Sizes sizes_in(const fs::path& package) {
  std::vector<Binary> binaries = find_binaries(package);
  const auto is_archive = [](const Binary& binary) { return binary.kind == BinaryKind::kStaticLibrary; };
  if (!std::ranges::all_of(binaries, is_archive)) std::erase_if(binaries, is_archive);
  Sizes sizes;
  for (const Binary& binary : binaries) {
    Size& size = sizes[binary.path] = size_of(package / binary.path);
    // Most of an archive's file is symbols and intermediate code, which no program gets.
    if (is_archive(binary)) size.file = size.sections;
    if (binary.kind != BinaryKind::kSharedLibrary) size.in_a_program = 0;
  }
  return sizes;
}

Trimmed trim(const Installed& installed, const Users& users) {
  std::vector<Part> libraries;
  std::vector<Part> others;
  Names names;
  Names offered;
  for (Part& part : parts_of(installed)) {
    if (part.binary.kind == BinaryKind::kSharedLibrary) {
      names.insert({part.binary.path.filename(), part.linkage.soname});
      offered.merge(exports_of(part.linkage));
    }
    if (part.is_library() && !part.link)
      warn("{} keeps all its exports, because the build changes it after linking", part.binary.path.string());
    (part.is_library() && part.link ? libraries : others).push_back(std::move(part));
  }
  Trimmed trimmed{needs_of(users, installed.package, names, offered), {}};
  const auto is_own = [](const fs::path& app) { return !within_package(app).empty(); };
  if (trimmed.exports.empty() && !libraries.empty() && std::ranges::none_of(users.apps, is_own)) {
    fail(
        "no --app imports anything from {}. Give a program that is linked with the shared library, or name "
        "the symbols with --exports",
        libraries.front().binary.path.string());
  }
  trimmed.exports.merge(shared_variables(libraries));
  std::map<fs::path, Names> dispensable;
  for (const Part& part : others) {
    Names needs = needs_of(installed.package / part.binary.path, part.linkage, offered);
    if (!libraries.empty() && is_dispensable(part, installed.package, users)) {
      dispensable[part.binary.path] = std::move(needs);
      continue;
    }
    trimmed.exports.merge(needs);
    if (part.binary.kind != BinaryKind::kProgram || !part.link) continue;
    if (const fs::path result = Relinker(installed).program(part); result != part.link->output())
      fs::copy_file(result, part.link->output(), fs::copy_options::overwrite_existing);
  }
  trim_libraries(installed, libraries, offered, trimmed.exports);
  for (const auto& [path, needs] : dispensable) {
    if (!std::ranges::includes(trimmed.exports, needs)) trimmed.left_out.push_back(path);
  }
  return trimmed;
}

void leave_out(const fs::path& package, const Trimmed& trimmed) {
  std::vector<fs::path> files;
  for (const fs::path& file : files_under(package)) {
    const auto is_it = [&](const std::string& program) {
      return fs::equivalent(package / file, package / program);
    };
    if (std::ranges::any_of(trimmed.left_out, is_it)) files.push_back(package / file);
  }
  for (const fs::path& file : files) fs::remove(file);
}

Sizes try_trimming(const Installed& installed, const Names& functions) {
  Relinker relinker(installed);
  Sizes sizes;
  for (const Part& part : parts_of(installed)) {
    if (!part.is_library() || !part.link) continue;
    Names kept = exports_of(part.linkage);
    std::erase_if(kept,
                  [&](const std::string& symbol) { return !functions.contains(plain_symbol_name(symbol)); });
    if (kept.empty()) continue;
    try {
      const Silence silence;
      sizes[part.binary.path] = relinker.stripped_size(relinker.library(part, kept));
    } catch (const Error& error) {
      note("cannot tell what --app would save: {}", error.what());
    }
  }
  return sizes;
}

std::vector<fs::path> add_archives(const Installed& installed) {
  std::vector<fs::path> added;
  for (const Part& part : parts_of(installed)) {
    if (!part.is_library() || !part.link) continue;
    const std::string name = part.binary.path.filename();
    const fs::path archive = part.binary.path.parent_path() / (name.substr(0, name.rfind(".so")) + ".a");
    if (fs::exists(fs::symlink_status(installed.package / archive))) continue;
    part.link->archive(installed.archiver, installed.package / archive);
    added.push_back(archive);
  }
  return added;
}

}  // namespace tools::build
