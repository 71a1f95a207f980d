#include "runner/model_options.hpp"

#include <algorithm>

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace tools {
namespace {

fs::path normal(const fs::path& path) { return fs::absolute(path).lexically_normal(); }

// The model that the text names before a colon, or null. Takes that name off the text.
ModelUse* take_owner(std::vector<ModelUse>& uses, std::string& text) {
  for (size_t colon = text.find(':', 1); colon != std::string::npos; colon = text.find(':', colon + 1)) {
    const fs::path name = text.substr(0, colon);
    const auto has_file_name = [&](const ModelUse& use) { return use.model.filename() == name; };
    auto owner = std::ranges::find(uses, normal(name), [](const ModelUse& use) { return normal(use.model); });
    if (owner == uses.end()) {
      if (std::ranges::count_if(uses, has_file_name) > 1)
        fail("several models are named {}: write the path of one, as for -m", printable(name.string()));
      owner = std::ranges::find_if(uses, has_file_name);
    }
    if (owner == uses.end()) continue;
    text.erase(0, colon + 1);
    return &*owner;
  }
  return nullptr;
}

// `takers` has a model once for each time that it was given.
void deal_out(const std::vector<fs::path>& files, const std::vector<ModelUse*>& takers, bool only_model) {
  if (files.empty()) return;
  if (takers.empty())
    fail("every model has inputs of its own, so none takes {}. Write MODEL:FILE", files[0].string());
  if (files.size() == 1 && !only_model) {
    for (ModelUse* use : takers) {
      use->inputs = files;
      use->shares_inputs = true;
    }
  } else if (takers.size() == 1) {
    takers[0]->inputs = files;
  } else if (takers.size() == files.size()) {
    for (size_t index = 0; index < files.size(); ++index) takers[index]->inputs.push_back(files[index]);
  } else {
    fail("{} do not go with {}: give one -i for all, or one for each, or write MODEL:FILE",
         counted(files.size(), "input file"), counted(takers.size(), "model"));
  }
}

}  // namespace

void ModelOptions::add_to(CommandLine& command_line) {
  command_line.option("-m,--model", "MODEL", models, "An ONNX model; repeats");
  command_line.option("-i,--input", "[MODEL:]IN.npz", inputs,
                      "Inputs, as numpy saves them; repeats. Default: generated");
  command_line.option("--shape", "[MODEL:]NAME=1x3x224x224", shapes,
                      "The shape of a generated input; repeats");
  command_line.option("--threads", "N", threads, "Threads of a run. Default: one for each CPU");
}

void ModelOptions::check(bool with_command) const {
  if (threads && with_command) fail("--threads does not reach a command, which sets its own");
  if (threads.value_or(0) < 0) fail("--threads cannot be negative");
  if (models.empty() && !(inputs.empty() && shapes.empty()))
    fail("-i and --shape need a model, given with -m");
  static_cast<void>(uses());
  for (const fs::path& model : models) const MappedFile readable(model);
}

void ModelOptions::add_kept(const fs::path& folder) {
  const Listing listing = list_folder(folder);
  for (const fs::path& link : listing.broken_links)
    fail("{} leads to {}, which is gone", (folder / link).string(), fs::read_symlink(folder / link).string());
  bool holds_any = false;
  for (const fs::path& name : listing.files) {
    const fs::path link = folder / name.parent_path() / "model.onnx";
    const bool is_inputs = name.extension() == ".npz";
    if ((!is_inputs && name.filename() != link.filename()) || is_hidden(name)) continue;
    if (!fs::exists(link)) fail("{} has no model.onnx beside it", (folder / name).string());
    holds_any = true;
    const fs::path model = fs::is_symlink(link) ? link.parent_path() / fs::read_symlink(link) : link;
    if (std::ranges::count(models, normal(model), normal) == 0) models.push_back(model);
    if (is_inputs) inputs.emplace_back(model.string() + ':' + (folder / name).string());
  }
  if (!holds_any) fail("{} holds no inputs from cc-collect --keep-inputs", folder.string());
}

std::vector<ModelUse> ModelOptions::uses() const {
  std::vector<ModelUse> uses;
  uses.reserve(models.size());  // so that pointers to its items last
  std::vector<ModelUse*> takers;
  for (const fs::path& model : models) {
    const auto same =
        std::ranges::find(uses, normal(model), [](const ModelUse& use) { return normal(use.model); });
    takers.push_back(same != uses.end() ? &*same : &uses.emplace_back(ModelUse{model}));
  }
  std::vector<fs::path> untied;
  for (std::string file : inputs) {
    std::error_code too_long;
    ModelUse* const owner = fs::exists(file, too_long) ? nullptr : take_owner(uses, file);
    if (const size_t end = file.find(".onnx:");
        owner == nullptr && end != std::string::npos && !fs::exists(file, too_long))
      fail("-i names the model {}.onnx, which was not given with -m", printable(file.substr(0, end)));
    (owner != nullptr ? owner->inputs : untied).emplace_back(file);
  }
  std::erase_if(takers, [](const ModelUse* use) { return !use->inputs.empty(); });
  deal_out(untied, takers, models.size() == 1);
  std::vector<std::string> common;
  for (std::string shape : shapes) {
    ModelUse* const owner = take_owner(uses, shape);
    (owner != nullptr ? owner->own_shapes : common).push_back(shape);
  }
  for (ModelUse& use : uses) use.common_shapes = common;
  return uses;
}

}  // namespace tools
