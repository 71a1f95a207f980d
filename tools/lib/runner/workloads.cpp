#include "runner/workloads.hpp"

#include <algorithm>

#include "inputs/generate.hpp"
#include "inputs/given.hpp"
#include "package/model_names.hpp"
#include "runner/value_file.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/report.hpp"
#include "support/text.hpp"
#include "values/element_type.hpp"

namespace tools {
namespace {

constexpr size_t kMostShapesInLabel = 4;

std::string generated_label(const Model& model, const InputShapes& shapes) {
  std::vector<std::string> parts;
  for (size_t i = 0; i < std::min(shapes.size(), kMostShapesInLabel); ++i) {
    const Port& port = model.inputs[i];
    parts.push_back(printable(port.name) + (port.key_type == WHITTLE_UNDEFINED ? shape_text(shapes[i]) : ""));
  }
  if (shapes.size() > parts.size()) parts.push_back(fmt::format("{} more", shapes.size() - parts.size()));
  return parts.empty() ? "no inputs" : "generated " + join(parts, ", ");
}

class Preparer {
 public:
  explicit Preparer(fs::path folder) : folder_(std::move(folder)) {}

  Workload prepare(const ModelUse& use, const std::string& name) {
    Workload workload{name, {use.model}};
    FixedShapes fixed = parse_fixed_shapes(use.own_shapes);
    FixedShapes common = parse_fixed_shapes(use.common_shapes);
    for (const fs::path& file : use.inputs) files_.try_emplace(file, file);
    Model model;
    try {
      model = read_model(use.model);
    } catch (const Error& error) {
      workload.obstacle = error.what();
      all_read_ = false;
      return workload;
    }
    for (const auto& [input, shape] : fixed) {
      if (std::ranges::count(model.inputs, input, &Port::name) == 0)
        fail("--shape names '{}', but {} has no such input", input, name);
    }
    for (const auto& [input, shape] : common)
      matched_[input] |= std::ranges::count(model.inputs, input, &Port::name) != 0;
    fixed.merge(common);
    any_fixed_ |= !fixed.empty();
    for (const fs::path& path : use.inputs) {
      InputFile& file = files_.at(path);
      if (!use.shares_inputs || file.serves(model)) add_run(workload, file.inputs_for(model), path);
    }
    if (workload.job.inputs.empty()) generate(workload, model, fixed);
    return workload;
  }

  void check_all_used() const {
    if (!all_read_) return;
    for (const auto& [path, file] : files_) file.check_all_used();
    for (const auto& [input, is_matched] : matched_) {
      if (!is_matched) fail("--shape names '{}', but no model has such an input", input);
    }
    if (any_fixed_ && !any_generated_) warn("--shape has no effect, since -i gives all inputs");
  }

 private:
  void generate(Workload& workload, const Model& model, const FixedShapes& fixed) {
    any_generated_ = true;
    workload.job.until_one_works = true;
    const std::vector<Usage> usages = find_usage(model);
    for (const InputShapes& shapes : guess_shapes(model, usages, fixed)) {
      try {
        add_run(workload, generate_inputs(model, usages, shapes), generated_label(model, shapes));
      } catch (const Error& error) {
        if (workload.job.inputs.empty()) workload.obstacle = error.what();
        return;
      }
    }
  }

  void add_run(Workload& workload, const Values& inputs, const std::string& label) {
    const fs::path file = folder_ / fmt::format("inputs-{}", files_written_++);
    save_values(file, inputs);
    workload.job.inputs.push_back(file);
    workload.input_labels.push_back(label);
  }

  fs::path folder_;
  std::map<fs::path, InputFile> files_;
  std::map<std::string, bool> matched_;  // whether any model has the input that a common shape names
  size_t files_written_ = 0;
  bool all_read_ = true;
  bool any_fixed_ = false;
  bool any_generated_ = false;
};

}  // namespace

std::string Workload::explain(const Outcome& outcome, const Failure& failure) const {
  if (!generated() || outcome.load_failure || !failure.code) return failure.message;
  return fmt::format("{}\nThat run was on {}. Give real inputs with -i, or their shapes with --shape.",
                     failure.message, input_labels.at(0));
}

std::vector<Workload> prepare_workloads(const ModelOptions& options, const fs::path& folder) {
  const std::vector<ModelUse> uses = options.uses();
  std::vector<fs::path> models;
  std::ranges::transform(uses, std::back_inserter(models), &ModelUse::model);
  const std::vector<std::string> names = model_names(models);
  Preparer preparer(folder);
  std::vector<Workload> workloads;
  for (size_t index = 0; index < uses.size(); ++index)
    workloads.push_back(preparer.prepare(uses[index], names[index]));
  preparer.check_all_used();
  return workloads;
}

Workload prepare_workload(const ModelUse& use, const fs::path& folder) {
  create_folder(folder);
  return Preparer(folder).prepare(use, use.model.filename());
}

std::vector<Job> jobs_of(const std::vector<Workload>& workloads) {
  std::vector<Job> jobs;
  std::ranges::transform(workloads, std::back_inserter(jobs), &Workload::job);
  return jobs;
}

}  // namespace tools
