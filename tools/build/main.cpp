#include <sys/utsname.h>

#include <nlohmann/json.hpp>

#include "build/build_folder.hpp"
#include "build/describe.hpp"
#include "build/model_steps.hpp"
#include "build/publish.hpp"
#include "package/reference.hpp"
#include "stats/inputs.hpp"
#include "support/command_line.hpp"
#include "support/error.hpp"
#include "support/report.hpp"
#include "support/text.hpp"

namespace tools::build {
namespace {

struct Options {
  std::vector<fs::path> stats;
  Workload workload;
  fs::path output;
  fs::path reference;
  Recipe recipe;
  std::vector<std::string> definitions;
};

void check_usage(const Options& options) {
  const Workload& workload = options.workload;
  const bool has_selection = !options.stats.empty() || !workload.models.empty();
  if (options.recipe.mode == "on" && !has_selection) {
    fail("no stats were given. Name stats from cc-collect, or a model with -m");
  }
  if (options.recipe.mode != "on" && has_selection) {
    fail("--mode {} keeps every gate, so it takes no stats and no -m", options.recipe.mode);
  }
  if (workload.models.empty() &&
      !(workload.inputs.empty() && workload.shapes.empty() && options.reference.empty())) {
    fail("-i, --shape and --reference need a model, given with -m");
  }
  if (options.output.empty()) fail("-o needs the name of a folder");
}

// Other sources than the installed ones need their own instrumented build, for this machine.
void collect_models(const Options& options, const fs::path& folder) {
  if (options.recipe.source.empty()) return collect(options.workload, {}, folder);
  Recipe recipe;
  recipe.mode = "collect";
  recipe.source = options.recipe.source;
  recipe = complete_recipe(
      recipe, options.recipe.toolchain.empty() ? options.definitions : std::vector<std::string>());
  note("building an instrumented {}", recipe.source.string());
  BuildFolder instrumented(recipe);
  collect(options.workload, instrumented.build({}).package, folder);
}

bool runs_here(const Manifest& manifest) {
  utsname host{};
  uname(&host);
  return manifest.target == std::string(host.machine) + "-linux";
}

size_t gate_count(const Manifest& manifest) {
  size_t count = 0;
  for (const auto& [domain, names] : manifest.gates) count += names.size();
  return count;
}

void print_summary(const fs::path& package, const Manifest& manifest, bool with_sizes) {
  const std::string contents = manifest.mode == "on"    ? counted(gate_count(manifest), "gate")
                               : manifest.mode == "off" ? "full build"
                                                        : "instrumented build";
  fmt::print("Wrote {}: {}, {}, {}\n", package.string(), manifest.project, contents, manifest.target);
  for (const auto& [file, bytes] : manifest.sizes) {
    if (with_sizes) fmt::print("{:>12} bytes  {}\n", with_commas(static_cast<int64_t>(bytes)), file);
  }
  std::fflush(stdout);
}

int run(const Options& options, bool json) {
  const Recipe recipe = complete_recipe(options.recipe, options.definitions);
  check_usage(options);
  check_destination(options.output);
  std::vector<fs::path> stats_files;
  if (!options.stats.empty()) stats_files = stats::find_files(options.stats);

  const bool has_models = !options.workload.models.empty();
  std::optional<TemporaryFolder> collected;
  if (has_models) {
    collect_models(options, collected.emplace().path());
    for (const fs::path& file : stats::find_files({collected->path()})) stats_files.push_back(file);
  }

  BuildFolder folder(recipe);
  note("building {}; the log is {}", options.output.string(), folder.log_file().string());
  const Built built = folder.build(stats_files);
  const Manifest manifest = describe(recipe, built);
  write_manifest(built.package, manifest);
  remember_sources(manifest.sources, recipe.source);

  Json report = {{"ok", false},
                 {"package", nullptr},
                 {"mode", manifest.mode},
                 {"target", manifest.target},
                 {"isa", manifest.isa},
                 {"gates", gate_count(manifest)},
                 {"sizes", manifest.sizes},
                 {"log", folder.log_file().string()}};
  int status = kDone;
  const auto record = [&](const char* step, const Verdict& verdict) {
    status = verdict.status;
    if (json) report[step] = Json::parse(verdict.json);
  };
  // Verified before it is published, so that a faulty package never replaces a good one.
  if (has_models && runs_here(manifest)) {
    record("verify", verify(options.workload, built.package, options.reference, json));
  } else if (has_models) {
    warn("the package is not verified, because code for {} cannot run here", manifest.target);
  }
  if (status == kDone) {
    publish(built.package, options.output);
    report["package"] = fs::canonical(options.output).string();
    if (!json) print_summary(options.output, manifest, !has_models);
    if (has_models) record("size", compare_sizes(options.output, options.reference, json));
  } else {
    note("{} was not written, because the package did not pass cc-verify. Until the next build it is in {}",
         options.output.string(), built.package.string());
  }
  report["ok"] = status == kDone;
  if (json) print_json(report);
  return status;
}

}  // namespace
}  // namespace tools::build

int main(int argc, char** argv) {
  tools::build::Options options;
  tools::CommandLine cli(
      "cc-build", "Build a package that holds only the code that the stats or models need.",
      {"cc-build -m model.onnx -o package", "cc-build 'run.pid*.csv' --isa avx2 -o package",
       "cc-build --source mylib --mode collect -o instrumented"});
  cli.option("STATS", "", options.stats, "Stats files, folders, globs, packages or manifests");
  cli.option("-o,--output", "PKG", options.output,
             "The package's folder; an earlier package there is replaced");
  cli.require("-o");
  cli.option("-m,--model", "MODEL", options.workload.models,
             "Collect this model, and verify the package with it");
  cli.option("-i,--input", "IN.npz", options.workload.inputs, "Inputs for the models");
  cli.option("--shape", "NAME=1x3x224x224", options.workload.shapes, "The shape of a generated input");
  cli.option("--reference", "PKG", options.reference, "The full build that -m compares with");
  cli.option("--isa", "LIST", options.recipe.isa,
             "Instruction sets, such as baseline,avx2 (default: for every CPU)");
  cli.option("--toolchain", "FILE", options.recipe.toolchain, "A CMake toolchain file, to cross-compile");
  cli.option("-D", "NAME=VALUE", options.definitions, "A definition for CMake");
  cli.option("--source", "DIR", options.recipe.source,
             "A CMake project with gates (default: the ONNX runtime)");
  cli.option("--mode", "MODE", options.recipe.mode, "on (the default), off for a full build, or collect");
  return cli.run(argc, argv, [&] { return tools::build::run(options, cli.json()); });
}
