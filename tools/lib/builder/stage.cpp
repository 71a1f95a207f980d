#include "builder/stage.hpp"

#include "builder/debug_files.hpp"
#include "builder/describe.hpp"
#include "builder/reference.hpp"
#include "package/recipes.hpp"
#include "support/report.hpp"

namespace tools::build {
namespace {

bool has_stock_reference(const Recipe& recipe, const Manifest& manifest) {
  if (!recipe.kind->is_runtime() || has_own_toolchain(recipe)) return false;
  if (!recipe.toolchain.empty()) return manifest.options.empty();
  Manifest plain = manifest;
  plain.options.erase(kStandInOption);  // a full stand-in is installed too
  const std::optional<Manifest> full = installed_full_build();
  return full && same_recipe(*full, plain);
}

}  // namespace

Staged stage(const Recipe& recipe, const Kept& kept, const fs::path& root) {
  BuildFolder folder(recipe);
  const Built built = folder.build(kept);
  Staged staged{root, describe(recipe, built), folder.log_file(), built.unused_options, built.with_app};
  if (kept.cuts) {
    staged.manifest.policy = kept.cuts->policy;
    staged.manifest.gates = kept.cuts->roots();
  }
  if (const Trimmed& trimmed = built.trimmed; !trimmed.exports.empty()) {
    staged.manifest.choices[kSymbolsKey] = {trimmed.exports.begin(), trimmed.exports.end()};
    if (!trimmed.left_out.empty()) staged.manifest.choices[kLeftOutKey] = trimmed.left_out;
  }
  add_debug_files(built);
  write_manifest(built.package, staged.manifest);
  create_folder(root.parent_path());
  fs::rename(built.package, root);
  return staged;
}

fs::path reference_for(Recipe recipe, const Staged& package, const fs::path& root) {
  if (has_stock_reference(recipe, package.manifest))
    return find_reference(open_package(package.root), {}).root;
  note("building a full {} to compare with", package.manifest.project);
  recipe.mode = "off";
  Staged reference = stage(recipe, {}, root);
  // Use the package's source hash, which may be that of an annotated copy, so that the two manifests match.
  reference.manifest.sources = package.manifest.sources;
  write_manifest(root, reference.manifest);
  return root;
}

}  // namespace tools::build
