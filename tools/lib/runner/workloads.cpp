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
  Preparer(const ModelOptions& options, fs::path folder)
      : options_(options),
        folder_(std::move(folder)),
        files_(options.inputs.begin(), options.inputs.end()),
        fixed_(parse_fixed_shapes(options.shapes)),
        unmatched_(fixed_) {}

  std::vector<Workload> prepare() {
    // A model that is given twice, with two input files, is one workload with two runs.
    std::vector<fs::path> models;
    std::vector<std::vector<size_t>> positions;
    for (size_t position = 0; position < options_.models.size(); ++position) {
      const fs::path& model = options_.models[position];
      const auto same = std::ranges::find(models, normal(model), normal);
      if (same != models.end()) {
        positions[same - models.begin()].push_back(position);
      } else {
        models.push_back(model);
        positions.push_back({position});
      }
    }
    const std::vector<std::string> names = model_names(models);
    std::vector<Workload> workloads;
    for (size_t i = 0; i < models.size(); ++i)
      workloads.push_back(prepare({names[i], {models[i]}}, positions[i]));
    if (all_read_) check_all_used();
    return workloads;
  }

 private:
  static fs::path normal(const fs::path& path) { return fs::absolute(path).lexically_normal(); }

  Workload prepare(Workload workload, const std::vector<size_t>& positions) {
    Model model;
    try {
      model = read_model(workload.job.model);
    } catch (const Error& error) {
      workload.obstacle = error.what();
      all_read_ = false;
      return workload;
    }
    for (const Port& port : model.inputs) unmatched_.erase(port.name);
    for (InputFile* file : files_for(model, positions))
      add_run(workload, file->inputs_for(model), file->path());
    if (workload.job.inputs.empty()) generate(workload, model);
    return workload;
  }

  std::vector<InputFile*> files_for(const Model& model, const std::vector<size_t>& positions) {
    std::vector<InputFile*> chosen;
    if (options_.models.size() == 1) {
      for (InputFile& file : files_) chosen.push_back(&file);
    } else if (files_.size() > 1) {
      for (const size_t position : positions) chosen.push_back(&files_[position]);
    } else if (files_.size() == 1 && files_[0].serves(model)) {
      chosen.push_back(files_.data());
    }
    return chosen;
  }

  void generate(Workload& workload, const Model& model) {
    any_generated_ = true;
    workload.job.until_one_works = true;
    const std::vector<Usage> usages = find_usage(model);
    for (const InputShapes& shapes : guess_shapes(model, usages, fixed_)) {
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

  void check_all_used() const {
    for (const InputFile& file : files_) file.check_all_used();
    if (!unmatched_.empty())
      fail("--shape names '{}', but no model has such an input", unmatched_.begin()->first);
    if (!fixed_.empty() && !any_generated_) warn("--shape has no effect, since -i gives all inputs");
  }

  const ModelOptions& options_;
  fs::path folder_;
  std::vector<InputFile> files_;
  FixedShapes fixed_;
  FixedShapes unmatched_;
  size_t files_written_ = 0;
  bool all_read_ = true;
  bool any_generated_ = false;
};

}  // namespace

void ModelOptions::add_to(CommandLine& command_line) {
  command_line.option("-m,--model", "MODEL", models, "An ONNX model; repeats");
  command_line.option("-i,--input", "IN.npz", inputs,
                      "Inputs, as numpy saves them; repeats. Default: generated");
  command_line.option("--shape", "NAME=1x3x224x224", shapes, "The shape of a generated input; repeats");
  command_line.option("--threads", "N", threads, "Threads of a run. Default: one for each CPU");
}

void ModelOptions::check(bool with_command) const {
  if (threads && with_command) fail("--threads does not reach a command, which sets its own");
  if (threads.value_or(0) < 0) fail("--threads cannot be negative");
  if (models.empty() && !(inputs.empty() && shapes.empty()))
    fail("-i and --shape need a model, given with -m");
  if (models.size() > 1 && inputs.size() > 1 && models.size() != inputs.size()) {
    fail("{} do not go with {}: give one -i for all, or one for each", counted(inputs.size(), "input file"),
         counted(models.size(), "model"));
  }
  for (const fs::path& model : models) const MappedFile readable(model);
}

std::string Workload::explain(const Outcome& outcome, const Failure& failure) const {
  if (!generated() || outcome.load_failure || !failure.code) return failure.message;
  return fmt::format("{}\nThat run was on {}. Give real inputs with -i, or their shapes with --shape.",
                     failure.message, input_labels.at(0));
}

std::vector<Workload> prepare_workloads(const ModelOptions& options, const fs::path& folder) {
  return Preparer(options, folder).prepare();
}

std::vector<Job> jobs_of(const std::vector<Workload>& workloads) {
  std::vector<Job> jobs;
  std::ranges::transform(workloads, std::back_inserter(jobs), &Workload::job);
  return jobs;
}

}  // namespace tools
