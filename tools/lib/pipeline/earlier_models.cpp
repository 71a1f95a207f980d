#include "pipeline/earlier_models.hpp"

#include <algorithm>
#include <set>
#include <span>

#include "pipeline/extension.hpp"
#include "stats/stats.hpp"
#include "support/files.hpp"
#include "support/layout.hpp"
#include "support/sha256.hpp"
#include "support/text.hpp"

namespace tools::build {
namespace {

// A note is the hash of the model's file, its path, and then fields that each start with one of these. All
// end with a zero byte, which no path holds.
enum Tag : char { kInput = 'i', kSharedInput = 'I', kOwnShape = 's', kCommonShape = 'S' };

// Each package has notes of its own. Without a package, this is the latest note, for one that has been moved.
fs::path note_of(const Manifest::Model& model, const fs::path& package = {}) {
  const std::string place = package.empty() ? "" : manifest_path(fs::weakly_canonical(fs::absolute(package)));
  return layout::cache() / "model-notes" / sha256(model.sha256 + place);
}

fs::path file_name(const Manifest::Model& model) { return stats::model_file_name(model.name, model.sha256); }

bool has_hash(const fs::path& file, const std::string& hash) {
  std::error_code unreadable;
  return fs::is_regular_file(file, unreadable) && sha256_of_file(file) == hash;
}

// If there is a note that is of no use, `obstacle` says why.
std::optional<ModelUse> remembered(const Manifest::Model& model, const fs::path& package,
                                   std::string& obstacle) {
  const fs::path note = fs::exists(note_of(model, package)) ? note_of(model, package) : note_of(model);
  if (!fs::exists(note)) return std::nullopt;
  const std::vector<std::string> fields = split(read_file(note), '\0');
  if (fields.size() < 2) return std::nullopt;
  if (!has_hash(fields[1], fields[0])) {
    if (fs::exists(fields[1])) obstacle = fields[1] + " has changed";
    return std::nullopt;
  }
  ModelUse use{fields[1]};
  for (const std::string& field : std::span(fields).subspan(2)) {
    if (field.empty()) continue;
    const std::string text = field.substr(1);
    if (field[0] == kOwnShape || field[0] == kCommonShape) {
      (field[0] == kOwnShape ? use.own_shapes : use.common_shapes).push_back(text);
    } else if (!fs::exists(text)) {
      obstacle = "its inputs " + text + " are gone";
      return std::nullopt;
    } else {
      use.inputs.emplace_back(text);
      use.shares_inputs = field[0] == kSharedInput;
    }
  }
  return use;
}

std::optional<ModelUse> nearby(const Manifest::Model& model, const Order& order) {
  std::set<fs::path> folders = {fs::path(), order.output.parent_path()};
  for (const fs::path& given : order.purpose.models.models) folders.insert(given.parent_path());
  for (const fs::path& folder : folders) {
    if (has_hash(folder / file_name(model), model.sha256)) return ModelUse{folder / file_name(model)};
  }
  return std::nullopt;
}

}  // namespace

void remember_models(const Order& order, const Manifest& manifest) {
  std::vector<ModelUse> uses = order.purpose.earlier.found;
  std::ranges::copy(order.purpose.models.uses(), std::back_inserter(uses));
  for (const ModelUse& use : uses) {
    const std::string hash = sha256_of_file(use.model);
    std::string note = hash + '\0' + fs::absolute(use.model).string() + '\0';
    const auto add = [&](Tag tag, const std::string& text) { note += static_cast<char>(tag) + text + '\0'; };
    for (const fs::path& file : use.inputs)
      add(use.shares_inputs ? kSharedInput : kInput, fs::absolute(file));
    for (const std::string& shape : use.own_shapes) add(kOwnShape, shape);
    for (const std::string& shape : use.common_shapes) add(kCommonShape, shape);
    // The manifest's hash of a model with external weights is not that of its file, so its name has to do.
    const auto& models = manifest.models;
    auto model = std::ranges::find(models, hash, &Manifest::Model::sha256);
    if (model == models.end() && std::ranges::count(models, use.model.filename(), file_name) == 1)
      model = std::ranges::find(models, use.model.filename(), file_name);
    if (model == models.end()) continue;
    write_file_if_changed(note_of(*model, order.output), note);
    write_file_if_changed(note_of(*model), note);
  }
}

EarlierModels find_earlier_models(const Order& order) {
  EarlierModels earlier;
  const std::vector<fs::path> manifests = given_manifests(order);
  const std::vector<fs::path>& given = order.purpose.models.models;
  if (manifests.empty() || order.purpose.empty()) return earlier;
  std::set<std::string> seen;
  for (const fs::path& file : given) seen.insert(sha256_of_file(file));
  for (const fs::path& manifest : manifests) {
    for (const Manifest::Model& model : read_manifest(manifest).models) {
      if (!seen.insert(model.sha256).second) continue;
      std::string obstacle;
      // The manifest is PACKAGE/share/whittle/manifest.json.
      std::optional<ModelUse> use =
          remembered(model, fs::absolute(manifest).parent_path() / "../..", obstacle);
      if (!use && obstacle.empty()) use = nearby(model, order);
      if (!use) {
        earlier.missing[model.name] = obstacle.empty() ? "its file was not found" : obstacle;
      } else if (std::ranges::none_of(
                     given, [&](const fs::path& file) { return fs::equivalent(file, use->model); })) {
        earlier.found.push_back(*use);
      }
    }
  }
  return earlier;
}

}  // namespace tools::build
