#include "package/rebuild.hpp"

#include <algorithm>
#include <cctype>

#include "package/toolchains.hpp"
#include "package/trust.hpp"
#include "package/withheld.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/layout.hpp"
#include "support/process.hpp"
#include "support/sha256.hpp"
#include "support/text.hpp"

namespace tools {
namespace {

// The manifest without what a selective build changes, and without what cannot change the code.
Manifest recipe_of(const Manifest& manifest) {
  Manifest recipe;
  recipe.project = manifest.project;
  recipe.sources = manifest.sources;
  recipe.target = manifest.target;
  recipe.compiler.id = manifest.compiler.id;
  recipe.compiler.version = manifest.compiler.version;
  recipe.options = manifest.options;
  std::erase_if(recipe.options, [](const auto& option) {
    return option.first.ends_with("_COMPILER_LAUNCHER") || option.first.ends_with("_COMPILER");
  });
  return recipe;
}

fs::path sources_note(const std::string& hash) { return layout::cache() / "sources" / sha256(hash); }

}  // namespace

bool same_recipe(const Manifest& a, const Manifest& b) {
  Manifest one = recipe_of(a);
  Manifest other = recipe_of(b);
  for (auto& [name, value] : one.options) {
    const auto found = other.options.find(name);
    if (found != other.options.end() && (value == kWithheld || found->second == kWithheld))
      value = found->second;
  }
  return one == other;
}

std::string recipe_key(const Manifest& manifest) {
  Manifest key = recipe_of(manifest);
  key.isa = manifest.isa;
  key.toolchain = manifest.toolchain;
  return sha256(manifest_text(key)).substr(0, 16);
}

void remember_recipe(const Manifest& manifest, const fs::path& source, const fs::path& toolchain) {
  write_file_if_changed(sources_note(manifest.sources), fs::canonical(source).string());
  remember_settings(manifest, toolchain);
}

Rebuild::Rebuild(const Package& package) {
  if (!package.manifest) fail("it has no manifest");
  manifest_ = *package.manifest;
  if (const std::vector<std::string> withheld = withheld_settings(manifest_); !withheld.empty())
    fail("its manifest withholds {}", printable(join(withheld, ", ")));
  if (const std::vector<std::string> untrusted = untrusted_settings(manifest_); !untrusted.empty()) {
    fail(
        "its manifest names {}, which could run any program, and which cc-build was not given on this "
        "machine",
        printable(join(untrusted, ", ")));
  }
  for (const std::string& isa : manifest_.isa) {
    if (!std::ranges::all_of(isa, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; }))
      fail("'{}' in its manifest is no instruction set", printable(isa));
  }
  if (package.has_runtime()) {
    const fs::path installed = manifest_path(layout::full_package());
    if (fs::exists(installed) && read_manifest(installed).sources == manifest_.sources) return;
  }
  const fs::path note_file = sources_note(manifest_.sources);
  if (!fs::exists(note_file) || !fs::is_directory(read_file(note_file))) {
    fail("its sources ({} {}) are not on this machine", printable(manifest_.project),
         printable(manifest_.sources));
  }
  sources_ = read_file(note_file);
}

void Rebuild::run(const std::vector<std::string>& selection, const fs::path& destination) const {
  std::vector<std::string> arguments = {layout::command("cc-build"), "-o", destination};
  arguments.insert(arguments.end(), selection.begin(), selection.end());
  if (!sources_.empty()) arguments.insert(arguments.end(), {"--source", sources_});
  if (!manifest_.isa.empty()) arguments.insert(arguments.end(), {"--isa", join(manifest_.isa, ",")});
  for (const auto& [name, value] : manifest_.options)
    arguments.push_back(fmt::format("-D{}={}", name, value));
  Environment environment = {{"CFLAGS", ""},
                             {"CXXFLAGS", ""},
                             {"LDFLAGS", ""},
                             {"CMAKE_TOOLCHAIN_FILE", ""},
                             {"CMAKE_BUILD_TYPE", ""}};
  if (manifest_.toolchain.empty()) {
    if (!manifest_.compiler.c.empty()) environment["CC"] = manifest_.compiler.c;
    if (!manifest_.compiler.cxx.empty()) environment["CXX"] = manifest_.compiler.cxx;
  } else {
    arguments.insert(arguments.end(), {"--toolchain", toolchain_file(manifest_)});
  }
  std::string said;
  const Exit exit = run_process({.arguments = arguments,
                                 .environment = environment,
                                 .on_line = [&](std::string_view line) { said.append(line) += '\n'; },
                                 .errors_to_output = true});
  if (!exit.ok()) fail("cc-build {}:\n{}", exit.describe(), said);
  if (!same_recipe(read_manifest(manifest_path(destination)), manifest_)) {
    fail("the sources or the compiler have changed since it was built");
  }
}

}  // namespace tools
