#include <algorithm>
#include <nlohmann/json.hpp>

#include "package/model_names.hpp"
#include "subgraphs/extract.hpp"
#include "support/command_line.hpp"
#include "support/error.hpp"
#include "support/layout.hpp"
#include "support/report.hpp"
#include "support/sha256.hpp"
#include "support/text.hpp"

namespace tools::subgraphs {
namespace {

struct Options {
  std::vector<fs::path> models;
  std::vector<fs::path> inputs;
  std::vector<std::string> shapes;
  fs::path output;
  bool keep_weights = false;
};

std::vector<fs::path> find_models(const Options& options) {
  std::vector<fs::path> models;
  const std::string suite = (fs::weakly_canonical(options.output) / "").string();
  for (const fs::path& given : options.models) {
    if (!fs::exists(given)) fail("{} does not exist", given.string());
    const size_t earlier = models.size();
    if (!fs::is_directory(given)) models.push_back(given);
    for (const fs::path& file : fs::is_directory(given) ? files_under(given) : std::vector<fs::path>()) {
      const bool in_suite = (fs::canonical(given) / file).string().starts_with(suite);
      if (file.extension() == ".onnx" && !is_hidden(file) && !in_suite) models.push_back(given / file);
    }
    if (models.size() == earlier) fail("there is no .onnx file in {}", given.string());
  }
  return models;
}

// Sorts the models by hash, so that their order on the command line does not matter.
std::map<std::pair<std::string, std::string>, fs::path> in_order(const std::vector<fs::path>& models) {
  const std::vector<std::string> names = model_names(models);
  std::map<std::pair<std::string, std::string>, fs::path> sorted;
  for (size_t i = 0; i < models.size(); ++i) sorted[{sha256_of_file(models[i]), names[i]}] = models[i];
  return sorted;
}

void check_shapes(FixedShapes shapes, const std::vector<fs::path>& models) {
  for (size_t i = 0; i < models.size() && !shapes.empty(); ++i) {
    try {
      for (const Port& port : read_model(models[i]).inputs) shapes.erase(port.name);
    } catch (const Error&) {
      return;  // the error is reported when that model is processed
    }
  }
  if (!shapes.empty()) fail("--shape names '{}', but no model has such an input", shapes.begin()->first);
}

int make_suite(const Options& options, bool json) {
  const std::vector<fs::path> models = find_models(options);
  Settings settings{open_package(layout::full_package()),
                    parse_fixed_shapes(options.shapes),
                    {options.inputs.begin(), options.inputs.end()},
                    options.keep_weights};
  check_shapes(settings.shapes, models);
  Suite suite(options.output, options.keep_weights);
  Json reports = Json::array();
  size_t broken = 0;
  for (const auto& [key, file] : in_order(models)) {
    const auto& [hash, name] = key;
    const Extraction result = extract(file, {name, hash}, settings, suite);
    reports.push_back(
        {{"name", name}, {"cases", result.cases}, {"added", result.added}, {"skipped", result.skipped}});
    for (const std::string& text : result.skipped) warn("{}: no case for {}", printable(name), text);
    if (result.error.empty()) {
      note("{}: {}, {} of them new", printable(name), counted(result.cases, "case"), result.added);
      continue;
    }
    ++broken;
    reports.back()["error"] = result.error;
    note("error: {}: {}", printable(name), result.error);
  }
  int64_t bytes = 0;
  for (const fs::path& file : files_under(options.output))
    bytes += static_cast<int64_t>(fs::file_size(options.output / file));
  const std::map<std::string, size_t> counts = suite.counts();
  if (json) {
    print_json({{"ok", broken == 0},
                {"suite", fs::canonical(options.output).string()},
                {"bytes", bytes},
                {"cases", counts},
                {"models", reports}});
  } else {
    fmt::print("{} has {}, {} and {}, in {} bytes{}\n", options.output.string(),
               counted(counts.at("operator"), "operator"), counted(counts.at("fused"), "fused group"),
               counted(counts.at("pattern"), "pattern"), with_commas(bytes),
               broken == 0 ? "" : fmt::format("; {} could not be cut", counted(broken, "model")));
  }
  return broken == 0 ? kDone : kBadInput;
}

}  // namespace
}  // namespace tools::subgraphs

int main(int argc, char** argv) {
  tools::subgraphs::Options options;
  tools::CommandLine cli(
      "cc-subgraphs",
      "Cuts models into their distinct operators, fused groups and patterns, as a small test suite.",
      {"cc-subgraphs -m resnet.onnx -m bert.onnx -o suite", "cc-subgraphs -m models -o suite"});
  cli.option("-m,--model", "MODEL", options.models, "An ONNX model, or a folder of them; repeats");
  cli.require("-m");
  cli.option("-o,--output", "DIR", options.output, "The suite; one that is there is added to");
  cli.require("-o");
  cli.option("-i,--input", "IN.npz", options.inputs,
             "Inputs for the models that they fit, whose shapes are used; repeats");
  cli.option("--shape", "NAME=1x3x224x224", options.shapes, "The shape of a generated input; repeats");
  cli.flag("--keep-weights", options.keep_weights, "Copy the real weights into the cases");
  return cli.run(argc, argv, [&] { return tools::subgraphs::make_suite(options, cli.json()); });
}
