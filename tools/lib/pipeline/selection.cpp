#include "pipeline/selection.hpp"

#include "builder/host.hpp"
#include "builder/stage.hpp"
#include "collect/collect.hpp"
#include "pipeline/keep.hpp"
#include "pipeline/operator_config.hpp"
#include "stats/reader.hpp"
#include "stats/writer.hpp"
#include "support/error.hpp"
#include "support/layout.hpp"
#include "support/report.hpp"

namespace tools::build {
namespace {

using Files = std::vector<fs::path>;

Collected collect_if_any(const CollectRequest& request) {
  if (request.models.models.empty() && request.cases.empty() && request.command.empty()) return {};
  Collected collected;
  try {
    collected = collect(request);
  } catch (const Error& error) {
    fail("nothing was built: {}", error.what());
  }
  if (!collected.exit.ok()) fail("nothing was built, because the command {}", collected.exit.describe());
  return collected;
}

// The instrumented runtime is a Linux library, so such a command only verifies.
bool runs_only_on_target(const std::vector<std::string>& command) {
  return std::ranges::any_of(command, [](const std::string& word) {
    return word.find("{pkg}/js/") != std::string::npos || word.ends_with(".exe");
  });
}

Selection select_with(const Order& order, const Recipe& recipe, const fs::path& instrumented,
                      const fs::path& scratch) {
  const Package package = open_package(instrumented);
  const Manifest manifest = package.manifest.value_or(Manifest());
  Selection selection;
  if (!order.rules.keep.empty() && recipe.kind->calls_selective_build()) {
    write_file(scratch / "keep.csv",
               stats_text(kept_gates(order.rules.keep, package), {manifest.project, manifest.sources}));
    selection.files = {scratch / "keep.csv"};
  }
  const auto add = [&](const Files& files) {
    selection.files.insert(selection.files.end(), files.begin(), files.end());
  };
  const Purpose& purpose = order.purpose;
  add(collect_if_any({.prefix = scratch / "models/stats", .models = purpose.models, .package = instrumented})
          .files);
  const bool only_verifies =
      !recipe.toolchain.empty() && recipe.kind->is_runtime() && runs_only_on_target(purpose.command);
  if (only_verifies && selection.files.empty() && order.stats.empty() && purpose.cases.empty())
    fail(
        "a program for the web or for Windows cannot be collected from. Name its models with -m, and it "
        "verifies the package");
  const Collected by_command =
      collect_if_any({.prefix = scratch / "command/stats",
                      .command = only_verifies ? std::vector<std::string>() : purpose.command,
                      .package = instrumented,
                      .staging = Staging::kRehearsal});
  add(by_command.files);
  selection.displaced = by_command.displaced;
  if (const Files files =
          collect_if_any({.prefix = scratch / "cases/stats", .cases = purpose.cases, .package = instrumented})
              .files;
      !files.empty()) {
    stats::Stats recorded = read_stats(files);
    recorded.models.clear();  // they are not the user's models
    write_file(scratch / "cases.csv", stats::csv_text(recorded));
    selection.for_cases = {scratch / "cases.csv"};
  }
  return selection;
}

// Collects the stats of the order's workload. A project given with --source first needs an instrumented build
// of its own, for this machine.
Selection record(const Order& order, const Recipe& recipe, const fs::path& scratch) {
  if (order.purpose.empty() && (order.rules.keep.empty() || !recipe.kind->calls_selective_build())) return {};
  // A program that was linked with a named package finds only symbols of that name.
  const bool needs_name = recipe.definitions.contains(kNameOption) && !order.purpose.command.empty();
  if (order.recipe.source.empty() && !needs_name)
    return select_with(order, recipe,
                       layout::instrumented_package(recipe.definitions.contains(kStandInOption)), scratch);
  Recipe collecting = for_this_machine(recipe);
  collecting.mode = "collect";
  collecting.isa.clear();
  note("building an instrumented {}", order.recipe.source.empty() ? "runtime" : order.recipe.source.string());
  return select_with(order, recipe, stage(collecting, {}, scratch / "instrumented").root, scratch);
}

// For --unoptimized: merges `files` into `file`, with the gates that are needed only without optimization
// turned into ordinary kept gates, and appends it to the list.
void keep_unoptimized(Files& files, const fs::path& file) {
  if (files.empty()) return;
  // Warnings are dropped here, because the build reads the same files and prints them.
  stats::Stats recorded = stats::read_all(files, [](const std::string&) {});
  recorded.keep_unoptimized();
  write_file(file, stats::csv_text(recorded));
  files.push_back(file);
}

}  // namespace

Selection select(const Order& order, const Recipe& recipe, const Files& given, const fs::path& scratch) {
  Selection selection = record(order, recipe, scratch);
  Files stats_files = given;
  for (size_t index = 0; index < given.size() && recipe.kind->is_runtime(); ++index) {
    if (!is_operator_config(given[index])) continue;
    const Package package = open_package(layout::instrumented_package());
    const Manifest manifest = package.manifest.value_or(Manifest());
    stats_files[index] = scratch / fmt::format("config-{}.csv", index);
    write_file(stats_files[index], stats_text(gates_of_operator_config(given[index], package),
                                              {manifest.project, manifest.sources}));
  }
  selection.files.insert(selection.files.begin(), stats_files.begin(), stats_files.end());
  if (order.unoptimized) {
    keep_unoptimized(selection.files, scratch / "unoptimized.csv");
    keep_unoptimized(selection.for_cases, scratch / "unoptimized-cases.csv");
  }
  return selection;
}

}  // namespace tools::build
