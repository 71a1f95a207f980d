#include "package/recipes.hpp"

#include "package/trust.hpp"
#include "package/withheld.hpp"
#include "support/cache_entries.hpp"
#include "support/files.hpp"
#include "support/layout.hpp"
#include "support/sha256.hpp"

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

fs::path remembered_sources(const Manifest& manifest) {
  const fs::path note = sources_note(manifest.sources);
  return fs::exists(note) && fs::is_directory(held(read_file(note))) ? read_file(note) : "";
}

}  // namespace tools
